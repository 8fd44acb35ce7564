//! What a NIC does with an arriving packet.

use super::pipeline::Errand;
use super::port::Port;
use super::socket::Socket;
use super::{Host, HostPath};
use crate::congestion::{CongestionControl, Feedback, Half, HopLoad, Notification};
use crate::engine::{Agenda, Cause, Event};
use crate::packet::{Kind, Packet, Route, flag};
use crate::transport::tcp::Stream;
use crate::transport::{Replies, Responder};
use crate::units::Time;

/// Carries out a responder's decisions.
pub(super) struct Outcome<'a, 'w, A> {
    now: Time,
    envelope: Packet,
    /// Set if the next reply should echo a mark.
    echo: &'a mut bool,
    feedback: Option<&'a mut Feedback>,
    port: &'a mut Port<'w>,
    agenda: &'a mut A,
    delivered: u64,
    arrivals: &'a mut Vec<Errand>,
    path: Option<&'w HostPath>,
    receives_used: &'a mut u32,
    receive_depth: u32,
}

impl<A: Agenda> Replies for Outcome<'_, '_, A> {
    #[inline]
    fn reply(&mut self, mut packet: Packet) {
        if std::mem::take(self.echo) {
            packet.flags |= flag::ECN_ECHO;
        }
        if let Some(feedback) = &mut self.feedback
            && packet.kind == Kind::Ack
        {
            packet.word = std::mem::take(&mut feedback.heard).0.into();
        }
        self.port.send_reply(self.now, packet.addressed_as(&self.envelope), self.agenda);
    }

    #[inline]
    fn deliver(&mut self, bytes: u64) {
        self.delivered += bytes;
    }

    fn arrive(&mut self, last: &Packet) {
        let send = last.kind == Kind::Send;
        *self.receives_used += u32::from(send);
        self.arrivals.push(Errand::Arrival { tag: last.word, send });
    }

    fn has_receive_buffer(&self) -> bool {
        *self.receives_used < self.receive_depth
    }

    fn fetched_at(&self, bytes: u32, mtu: u32) -> Time {
        self.path.map_or(self.now, |path| self.now + path.first_fetch(bytes, mtu))
    }
}

impl<'w> Host<'w> {
    #[inline]
    pub(super) fn on_frame(&mut self, now: Time, packet: &Packet, agenda: &mut impl Agenda) {
        let slot = match packet.kind {
            Kind::Write | Kind::Send | Kind::ReadRequest => self.open(packet.endpoint),
            _ => match self.slot_if_open(packet.endpoint) {
                Some(slot) => slot,
                // TCP acknowledges Read Responses too, even after the reader is done.
                None if packet.kind.is_data() && self.world.connection(packet.endpoint).tcp.is_some() => {
                    self.open(packet.endpoint)
                }
                None => return,
            },
        };
        if self.pairs[slot as usize].socket.is_some() {
            return self.on_segment(now, slot, packet, agenda);
        }
        if packet.has(flag::ECN_MARKED) {
            self.on_mark(now, slot, packet.kind, agenda);
        }
        let pair = &mut self.pairs[slot as usize];
        let rules = &pair.profile.reliability;
        if packet.kind == Kind::Cnp || packet.has(flag::ECN_ECHO) {
            pair.controller.on_cnp(now);
            self.endpoints[(packet.endpoint - self.first_endpoint) as usize].1.cnps += 1;
        }
        if pair.feedback.is_some() {
            self.on_feedback(now, slot, packet, agenda);
        }
        let pair = &mut self.pairs[slot as usize];
        match packet.kind {
            Kind::Write | Kind::Send | Kind::ReadRequest => self.on_request(now, slot, packet, agenda),
            Kind::Ack if packet.has(flag::OF_RESPONSE) => {}
            Kind::Ack => pair.requester.on_ack(now, packet, rules),
            Kind::Nak if packet.has(flag::NOT_READY) => {
                pair.held_until = now + rules.not_ready_delay;
                pair.requester.on_not_ready(now, packet, rules);
            }
            Kind::Nak => pair.requester.on_nak(now, packet, rules),
            Kind::ReadResponse => {
                let bytes = pair.requester.on_read_response(now, packet, rules);
                self.count_delivery(now, slot, bytes);
            }
            Kind::Cnp | Kind::Pause => {}
        }
        self.report_completions(now, slot, agenda);
        let pair = &mut self.pairs[slot as usize];
        // A Read Response can stand for a lost ACK, and then no timer is left to open the window.
        if let Some(feedback) = &mut pair.feedback
            && pair.requester.deadline().is_none()
        {
            feedback.forget(Half::Requests);
        }
        self.review(now, slot, agenda);
    }

    /// What a packet means to a connection that keeps track of its flight.
    #[inline(never)]
    fn on_feedback(&mut self, now: Time, slot: u32, packet: &Packet, agenda: &mut impl Agenda) {
        let pair = &mut self.pairs[slot as usize];
        if matches!(packet.kind, Kind::Ack | Kind::Nak) && pair.on_ack(now, packet) {
            self.ports[pair.port as usize].hasten(now, slot, &mut self.pairs, agenda);
        }
        let pair = &mut self.pairs[slot as usize];
        let Some(feedback) = &mut pair.feedback else { return };
        if packet.has(flag::TELEMETRY) {
            feedback.heard = HopLoad(packet.entropy);
        }
        match packet.kind {
            Kind::Nak if packet.has(flag::NOT_READY) => feedback.forget(Half::Requests),
            Kind::Nak => pair.on_loss(now, Half::Requests),
            Kind::ReadRequest if packet.has(flag::RESENT) => pair.on_loss(now, Half::Responses),
            Kind::ReadResponse if packet.has(flag::ACK_REQUEST) => {
                let (framing, next) = (pair.profile.reliability.framing, u64::from(packet.sequence) + 1);
                let report = framing.packet(Kind::Ack, flag::OF_RESPONSE, next, 0, 0);
                self.decide(now, slot, agenda, |_, _, out| out.reply(report));
            }
            _ => {}
        }
    }

    #[inline]
    fn on_request(&mut self, now: Time, slot: u32, packet: &Packet, agenda: &mut impl Agenda) {
        let rules = &self.pairs[slot as usize].profile.reliability;
        self.decide(now, slot, agenda, |responder, _, out| responder.on_request(now, packet, rules, out));
    }

    #[inline]
    pub(super) fn with_stream<A: Agenda>(
        &mut self,
        now: Time,
        slot: u32,
        agenda: &mut A,
        step: impl FnOnce(&mut Stream<'w>, &mut Outcome<'_, 'w, A>),
    ) {
        self.decide(now, slot, agenda, |_, socket, out| socket.map_or((), |socket| step(&mut socket.stream, out)));
    }

    /// Lets a queue pair's receiving half decide, and carries that out.
    #[inline]
    fn decide<A: Agenda>(
        &mut self,
        now: Time,
        slot: u32,
        agenda: &mut A,
        step: impl FnOnce(&mut Responder, Option<&mut Socket<'w>>, &mut Outcome<'_, 'w, A>),
    ) {
        let pair = &mut self.pairs[slot as usize];
        let mut outcome = Outcome {
            now,
            envelope: pair.envelope,
            echo: &mut pair.echo_due,
            feedback: pair.feedback.as_deref_mut(),
            port: &mut self.ports[pair.port as usize],
            agenda,
            delivered: 0,
            arrivals: &mut self.arrivals,
            path: self.pipeline.as_ref().map(|pipeline| pipeline.path),
            receives_used: &mut pair.receives_used,
            receive_depth: pair.profile.receive_depth,
        };
        step(&mut pair.responder, pair.socket.as_deref_mut(), &mut outcome);
        let delivered = outcome.delivered;
        self.count_delivery(now, slot, delivered);
        if !self.arrivals.is_empty() {
            self.report_arrivals(now, self.pairs[slot as usize].endpoint, agenda);
        }
    }

    #[inline]
    fn count_delivery(&mut self, now: Time, slot: u32, bytes: u64) {
        if bytes > 0 {
            let pair = &self.pairs[slot as usize];
            self.delivered[usize::from(pair.traffic_slot)].1 += bytes;
            let totals = &mut self.entry(pair.endpoint).1;
            totals.delivered += bytes;
            totals.last_delivery = now;
        }
    }

    fn report_arrivals(&mut self, now: Time, endpoint: u32, agenda: &mut impl Agenda) {
        for index in 0..self.arrivals.len() {
            self.convey(now, endpoint, self.arrivals[index], agenda);
        }
        self.arrivals.clear();
    }

    #[inline(never)]
    fn on_mark(&mut self, now: Time, slot: u32, kind: Kind, agenda: &mut impl Agenda) {
        let pair = &mut self.pairs[slot as usize];
        match pair.profile.notification {
            Notification::None => {}
            // Read Responses draw no ACK that could carry the echo.
            Notification::Echo if kind == Kind::ReadResponse && pair.feedback.is_none() => {
                self.send_cnp(now, slot, agenda)
            }
            Notification::Echo => pair.echo_due = true,
            Notification::Cnp { .. } if now >= pair.cnp_allowed_at && !pair.cnp_due => self.send_cnp(now, slot, agenda),
            Notification::Cnp { deferred, .. } => {
                if deferred && !std::mem::replace(&mut pair.cnp_due, true) {
                    agenda.schedule(Event::timer(pair.cnp_allowed_at, self.id, Cause::CnpTimer, pair.endpoint));
                }
            }
        }
    }

    pub(super) fn on_cnp_timer(&mut self, now: Time, endpoint: u32, agenda: &mut impl Agenda) {
        let Some(slot) = self.slot_if_open(endpoint) else { return };
        if self.pairs[slot as usize].socket.is_some() {
            self.on_ack_delay(now, slot, agenda);
        } else if std::mem::take(&mut self.pairs[slot as usize].cnp_due) {
            self.send_cnp(now, slot, agenda);
        }
    }

    fn send_cnp(&mut self, now: Time, slot: u32, agenda: &mut impl Agenda) {
        let pair = &mut self.pairs[slot as usize];
        let mut cnp = pair.profile.reliability.framing.packet(Kind::Cnp, 0, 0, 0, 0).addressed_as(&pair.envelope);
        if let Notification::Cnp { marking, interval, .. } = pair.profile.notification {
            // The route holds the priorities of the connection's own marking.
            (cnp.marking, cnp.route) = (marking, Route::default());
            pair.cnp_allowed_at = now + interval;
        }
        self.ports[pair.port as usize].send_reply(now, cnp, agenda);
    }
}
