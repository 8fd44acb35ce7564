//! The live state of one endpoint: both halves of the transport, its pacing and its congestion feedback.

use std::mem::offset_of;

use super::socket::Socket;
use crate::congestion::{CongestionControl, Controller, Feedback, Half, Notification};
use crate::engine::Footprint;
use crate::packet::{Packet, Route, flag};
use crate::setup::{ConnectionProfile, World};
use crate::transport::tcp::Stream;
use crate::transport::{Recovery, Requester, Responder};
use crate::units::{ByteTime, Span, Time};

/// Bits in a byte, times picoseconds in a second.
const BIT_PS: f64 = 8e12;

/// In cache lines: what a receiver touches, then what a sender also touches, then the rest.
#[repr(C, align(64))]
pub(super) struct QueuePair<'w> {
    pub profile: &'w ConnectionProfile,
    pub envelope: Packet,
    pub port: u32,
    /// An index into the host's totals by traffic.
    pub traffic_slot: u16,
    pub priority: u8,
    /// It has neither a socket nor feedback, and so may take short cuts.
    pub is_plain: bool,
    pub is_credited: bool,
    /// Whether the port holds it, as ready or as waiting for its pace.
    pub scheduled: bool,
    pub ack_timer_pending: bool,
    /// Set once the program's last message has ended.
    pub retired: bool,
    /// A mark has come that the next ACK will echo.
    pub echo_due: bool,
    /// A mark has come that a CNP will report at `cnp_allowed_at`.
    pub cnp_due: bool,
    responds_next: bool,
    pub responder: Responder,
    pub endpoint: u32,
    /// While it is ready: the slot whose turn is next.
    pub behind: u32,
    /// Set by the host's own limits, and by a receiver that is not ready.
    pub held_until: Time,
    pace: Pace,
    pub requester: Requester,
    /// Over TCP, this does the work of both halves, and they stay empty.
    pub socket: Option<Box<Socket<'w>>>,
    pub feedback: Option<Box<Feedback>>,
    pub controller: Controller<'w>,
    pub cnp_allowed_at: Time,
    /// Receive buffers that Sends have filled and the host has yet to post again.
    pub receives_used: u32,
}

#[derive(Default)]
struct Pace {
    cap: Option<ByteTime>,
    capped_until: Time,
    last_start: Time,
    last_wire_bytes: u32,
    next_send: Time,
    /// Whether `next_send` is only the time at which the rate may rise.
    provisional: bool,
}

/// When `max_rate` lets the next packet go. One that went less than its `gap` after it was `due` costs the flow nothing.
#[inline(always)]
pub(crate) fn next_under_cap(due: Option<Time>, now: Time, gap: Span) -> Time {
    due.filter(|due| *due + gap > now).unwrap_or(now) + gap
}

impl<'w> QueuePair<'w> {
    pub fn new(
        world: &'w World,
        endpoint: u32,
        responder: Responder,
        traffic_slot: u16,
        short_cuts: bool,
    ) -> QueuePair<'w> {
        let end = &world.endpoints[endpoint as usize];
        let profile = &world.connection_profiles[end.profile as usize];
        let route = if short_cuts { world.fixed_route(endpoint, profile.marking) } else { Route::default() };
        let envelope = Packet { route, ..world.envelope(endpoint) };
        let port = world.egress_port(end.host, &envelope);
        let spec = world.port(end.host, port);
        let socket = profile.tcp.as_ref().map(|tcp| {
            let handshake = Span(world.path(endpoint).map(|(node, port)| 2 * world.port(node, port).delay.0).sum());
            Box::new(Socket::new(Stream::new(tcp, profile.reliability.max_reads, handshake, responder.finished_at())))
        });
        let base_rtt = profile.feedback.map_or(Span::ZERO, |_| world.base_rtt(endpoint));
        QueuePair {
            profile,
            endpoint,
            port,
            priority: world.profile_of(spec).classifier.priority(profile.marking),
            is_plain: short_cuts && socket.is_none() && profile.feedback.is_none(),
            is_credited: world.profile_of(spec).lanes.is_some(),
            behind: 0,
            scheduled: false,
            ack_timer_pending: false,
            retired: false,
            echo_due: false,
            cnp_due: false,
            responds_next: false,
            traffic_slot,
            envelope,
            requester: Requester::new(profile.connected),
            responder,
            socket,
            controller: Controller::new(profile, spec.rate, base_rtt),
            feedback: profile.feedback.map(|rules| Box::new(Feedback::new(profile, rules, spec.rate, base_rtt))),
            cnp_allowed_at: Time::ZERO,
            receives_used: 0,
            held_until: Time::ZERO,
            pace: Pace { cap: profile.max_rate.map(ByteTime::at), ..Pace::default() },
        }
    }

    pub fn note_footprint(&self, footprint: &mut Footprint) {
        if self.is_plain && self.requester.is_empty() {
            return footprint.add_start(self, offset_of!(QueuePair, endpoint));
        }
        footprint.add_start(self, offset_of!(QueuePair, cnp_allowed_at));
        self.requester.oldest().inspect(|message| footprint.add(*message));
    }

    #[inline]
    fn has_request(&self) -> bool {
        let open = |feedback: &Feedback| feedback.is_open(Half::Requests) || self.requester.has_repair();
        self.requester.has_packet() && self.feedback.as_deref().is_none_or(open)
    }

    #[inline]
    fn has_response(&self) -> bool {
        self.responder.has_packet() && self.feedback.as_ref().is_none_or(|feedback| feedback.is_open(Half::Responses))
    }

    /// Whether it has one that its window allows.
    #[inline]
    pub fn has_packet(&self) -> bool {
        self.has_request()
            || self.has_response()
            || self.socket.as_ref().is_some_and(|socket| socket.stream.has_packet())
    }

    /// The sequence that it expects next, once it will never be needed again.
    #[inline]
    pub fn finished_at(&self) -> Option<u64> {
        match &self.socket {
            Some(socket) => socket.finished_at(),
            None => self.responder.finished_at().or(self.retired.then_some(0)).filter(|_| self.requester.is_empty()),
        }
    }

    #[inline]
    pub fn may_send(&self, now: Time) -> bool {
        self.has_packet() && self.held_until <= now
    }

    /// Makes the next packet, and sets when the one after may start. Requests and Read Responses take turns.
    #[inline]
    pub fn next_packet(&mut self, now: Time) -> Packet {
        let rules = &self.profile.reliability;
        let responds =
            !self.has_request() || (self.responds_next && self.has_response() && self.responder.ready_at() <= now);
        self.responds_next = !responds;
        let packet = if !responds {
            self.requester.next_packet(now, rules)
        } else if let Some(socket) = &mut self.socket {
            socket.stream.next_packet(now)
        } else {
            self.responder.next_packet(rules)
        };
        let packet = self.launch(now, packet, !responds);
        if self.feedback.is_some() { self.put_in_flight(now, packet) } else { packet }
    }

    /// The same if the packet is in the middle of a message, and nothing else is to be weighed. Another then follows.
    #[inline(always)]
    pub fn next_in_stream(&mut self, now: Time) -> Option<Packet> {
        if !self.is_plain || !self.ack_timer_pending || self.responder.has_packet() || self.held_until > now {
            return None;
        }
        let packet = self.requester.next_in_stream(now, &self.profile.reliability)?;
        self.responds_next = true;
        Some(self.launch(now, packet, true))
    }

    /// Addresses a packet, and paces the one after it.
    #[inline(always)]
    fn launch(&mut self, now: Time, mut packet: Packet, is_request: bool) -> Packet {
        let rules = &self.profile.reliability;
        if packet.kind.is_data() && self.profile.notification != Notification::None {
            packet.flags |= flag::ECN_CAPABLE;
        }
        let wire_bytes = u32::from(packet.length) + u32::from(rules.framing.gap);
        let capped_until = self.pace.cap.map_or(now, |cap| {
            let due = (self.pace.last_wire_bytes > 0).then_some(self.pace.capped_until);
            next_under_cap(due, now, cap.of(packet.payload()))
        });
        self.pace = Pace { capped_until, last_start: now, last_wire_bytes: wire_bytes, ..self.pace };
        let due = if matches!(self.controller, Controller::None) {
            self.pace.next_send = capped_until;
            capped_until
        } else {
            self.controller.on_sent(now, wire_bytes);
            self.set_pace(now)
        };
        if is_request {
            self.requester.request_ack_if_slow(&mut packet, due, rules);
        }
        packet.addressed_as(&self.envelope)
    }

    #[inline(never)]
    fn put_in_flight(&mut self, now: Time, mut packet: Packet) -> Packet {
        if let Some(feedback) = &mut self.feedback {
            feedback.follow(now, &mut self.controller);
            feedback.on_sent(now, &mut packet);
        }
        packet
    }

    /// A NAK, a timeout or a Read that is asked for again.
    pub fn on_loss(&mut self, now: Time, half: Half) {
        let Some(feedback) = &mut self.feedback else { return };
        if half == Half::Responses || self.profile.reliability.recovery != Recovery::Selective {
            feedback.forget(half);
        }
        self.controller.on_loss(now);
        feedback.follow(now, &mut self.controller);
    }

    /// Tells the controller of an ACK or NAK. A new rate holds at once: returns whether it cut a wait short.
    pub fn on_ack(&mut self, now: Time, packet: &Packet) -> bool {
        let Some(feedback) = &mut self.feedback else { return false };
        let Some(ack) = feedback.on_ack(packet) else { return false };
        self.controller.on_ack(now, &ack);
        feedback.follow(now, &mut self.controller);
        let before = self.pace.next_send;
        self.set_pace(now);
        self.pace.next_send.max(now) < before
    }

    /// The gap after a packet is fixed as it is sent, unless the rate is due to rise before the gap ends.
    /// Returns when the next packet is due if it does not.
    #[inline(never)]
    fn set_pace(&mut self, now: Time) -> Time {
        let pace = &mut self.pace;
        let (due, review_at) = match self.controller.allowance(now) {
            Some(limit) => {
                let gap = Span((f64::from(pace.last_wire_bytes) * BIT_PS / limit.bits_per_second) as u64);
                (pace.capped_until.max(pace.last_start + gap), limit.review_at)
            }
            None => (pace.capped_until, Time::NEVER),
        };
        pace.provisional = review_at < due;
        pace.next_send = due.min(review_at);
        due
    }

    /// The time before which its next packet may not start. If it is later than `now`, ask again then.
    #[inline(always)]
    pub fn next_send(&mut self, now: Time) -> Time {
        if self.pace.provisional && self.pace.next_send <= now {
            self.set_pace(now);
        }
        let due = self.pace.next_send.max(self.held_until);
        if self.is_plain && !self.responder.has_packet() { due } else { due.max(self.fetched_at()) }
    }

    #[cold]
    #[inline(never)]
    fn fetched_at(&self) -> Time {
        if self.has_response() && !self.has_request() {
            self.responder.ready_at()
        } else {
            self.socket.as_ref().map_or(Time::ZERO, |socket| socket.stream.ready_at())
        }
    }
}
