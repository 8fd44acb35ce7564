//! The reliable connection of RoCE and InfiniBand in a NIC: its two halves, its congestion control and its timers.

mod fast_path;
mod receive;

use std::mem::offset_of;

use super::connection::{Connection, Timer, Transport};
use super::pacer::Pacer;
use super::queue_pair::{PairId, QueuePair};
use super::{Host, Silence};
use crate::congestion::{CongestionControl, Controller, Feedback, Half, Notification};
use crate::engine::{Footprint, Scheduler};
use crate::packet::{Packet, flag};
use crate::random::mix;
use crate::setup::{ConnectionProfile, Endpoint, World};
use crate::skip::Jump;
use crate::transport::{Message, Recovery, Requester, Responder, Timeout};
use crate::units::{Span, Time};

const ACK_TIMER: Timer = Timer::First;
/// Sends a CNP that takes time to make, or that is for marks which came too soon after the last one.
const CNP_TIMER: Timer = Timer::Second;

/// What a receiver touches comes first.
#[derive(Clone)]
#[repr(C)]
pub(super) struct RcConnection<'w> {
    /// Its controller keeps no track of its flight, and so may take the fast path.
    is_plain: bool,
    ack_timer_pending: bool,
    /// Set once the program's last message has ended.
    retired: bool,
    /// A mark has come that the next ACK will echo.
    echo_due: bool,
    /// A mark has come that a CNP will report when the timer fires.
    cnp_due: bool,
    responds_next: bool,
    responder: Responder,
    requester: Requester,
    feedback: Option<Box<Feedback>>,
    /// When the controller is to hear of a CNP that has arrived, or `NEVER`.
    cnp_heard_at: Time,
    pub controller: Controller<'w>,
    cnp_allowed_at: Time,
}

impl<'w> Connection<'w> {
    #[inline(always)]
    fn rc(&mut self) -> &mut RcConnection<'w> {
        let Connection::Rc(rc) = self else { unreachable!("this is a reliable connection") };
        rc
    }
}

impl<'w> RcConnection<'w> {
    pub fn new(world: &'w World, ends: [Endpoint; 2], port: u32, finished: Option<u64>, short_cuts: bool) -> Self {
        let profile = world.connection_of(&ends[0]);
        let Endpoint { host, peer_host, entropy, .. } = ends[0];
        let line_rate = world.port(host, port).rate;
        let draw = mix([world.seed, host.into(), peer_host.into(), entropy.into()]);
        let base_rtt = profile.feedback.map_or(Span::ZERO, |_| world.base_rtt(ends));
        RcConnection {
            is_plain: short_cuts && profile.feedback.is_none(),
            ack_timer_pending: false,
            retired: false,
            echo_due: false,
            cnp_due: false,
            responds_next: false,
            responder: finished.map(Responder::finished).unwrap_or_default(),
            requester: Requester::new(profile.connected, &profile.reliability, draw),
            cnp_heard_at: Time::NEVER,
            feedback: profile.feedback.map(|rules| Box::new(Feedback::new(profile, rules, line_rate, base_rtt))),
            controller: Controller::new(profile, line_rate, base_rtt),
            cnp_allowed_at: Time::ZERO,
        }
    }

    #[inline]
    fn has_request(&self) -> bool {
        let is_open = |feedback: &Feedback| feedback.is_open(Half::Requests) || self.requester.has_repair();
        self.requester.has_packet() && self.feedback.as_deref().is_none_or(is_open)
    }

    #[inline]
    fn has_response(&self) -> bool {
        self.responder.has_packet() && self.feedback.as_ref().is_none_or(|feedback| feedback.is_open(Half::Responses))
    }

    /// Paces the packet after this one, and returns when that is due.
    #[inline(always)]
    fn pace(&mut self, now: Time, packet: &mut Packet, profile: &ConnectionProfile, pacer: &mut Pacer) -> Time {
        if packet.kind.is_data() && profile.notification != Notification::None {
            packet.flags |= flag::ECN_CAPABLE;
        }
        let wire_bytes = pacer.on_sent(now, packet, profile);
        if matches!(self.controller, Controller::None) {
            return pacer.next_send;
        }
        self.hear_cnp(now);
        self.controller.on_sent(now, wire_bytes);
        self.set_rate(now, pacer)
    }

    /// Passes a CNP to the controller after `delay`. One that comes while another waits joins that one.
    fn on_cnp(&mut self, now: Time, delay: Span) {
        self.hear_cnp(now);
        self.cnp_heard_at = self.cnp_heard_at.min(now + delay);
        self.hear_cnp(now);
    }

    /// Call before anything else tells the controller the time.
    #[inline(always)]
    fn hear_cnp(&mut self, now: Time) {
        if self.cnp_heard_at <= now {
            self.controller.on_cnp(std::mem::replace(&mut self.cnp_heard_at, Time::NEVER));
        }
    }

    #[inline(never)]
    fn set_rate(&mut self, now: Time, pacer: &mut Pacer) -> Time {
        self.hear_cnp(now);
        pacer.set_rate(self.controller.allowance(now))
    }

    /// When the payload of a Read Response has been fetched, if one goes next.
    #[cold]
    #[inline(never)]
    fn response_ready_at(&self) -> Time {
        if self.has_response() && !self.has_request() { self.responder.ready_at() } else { Time::ZERO }
    }

    /// A NAK, a timeout or a Read that is asked for again.
    fn on_loss(&mut self, now: Time, half: Half, profile: &ConnectionProfile) {
        self.hear_cnp(now);
        let Some(feedback) = &mut self.feedback else { return };
        if half == Half::Responses || profile.reliability.recovery != Recovery::Selective {
            feedback.forget(half);
        }
        self.controller.on_loss(now);
        feedback.follow(now, &mut self.controller);
    }
}

impl<'w> Transport<'w> for RcConnection<'w> {
    fn post(&mut self, message: Message, profile: &ConnectionProfile) {
        self.requester.post(message, &profile.reliability);
    }

    fn has_failed(&self) -> bool {
        self.requester.has_failed()
    }

    #[inline]
    fn has_packet(&self) -> bool {
        self.has_request() || self.has_response()
    }

    #[inline(always)]
    fn ready_at(&mut self, now: Time, pacer: &mut Pacer) -> Time {
        if pacer.is_due_for_review(now) {
            self.set_rate(now, pacer);
        }
        if self.responder.has_packet() { self.response_ready_at() } else { Time::ZERO }
    }

    /// Requests and Read Responses take turns.
    #[inline]
    fn next_packet(host: &mut Host<'w>, now: Time, pair_id: PairId, _: &mut impl Scheduler) -> Option<Packet> {
        let QueuePair { connection, envelope, profile, pacer, .. } = &mut host.pairs[pair_id];
        let rc = connection.rc();
        let rules = &profile.reliability;
        let is_response_due = rc.responds_next && rc.has_response() && rc.responder.ready_at() <= now;
        let responds = is_response_due || !rc.has_request();
        rc.responds_next = !responds;
        let packet = if responds { rc.responder.next_packet(rules) } else { rc.requester.next_packet(now, rules) };
        let mut packet = packet.addressed_as(envelope);
        let next_due = rc.pace(now, &mut packet, profile, pacer);
        if !responds {
            rc.requester.on_sent(now, &mut packet, next_due, rules);
        }
        if let Some(feedback) = &mut rc.feedback {
            feedback.follow(now, &mut rc.controller);
            feedback.on_sent(now, &mut packet);
        }
        Some(packet)
    }

    #[inline]
    fn take_completion(&mut self) -> Option<(Message, bool)> {
        let (message, succeeded) = self.requester.take_completion()?;
        self.retired |= message.last;
        Some((message, succeeded))
    }

    #[inline]
    fn finished_at(&self) -> Option<u64> {
        let expected = self.responder.finished_at().or(self.retired.then_some(0));
        expected.filter(|_| self.requester.is_empty())
    }

    fn note_footprint(&self, footprint: &mut Footprint) -> bool {
        if self.is_plain && self.requester.is_empty() {
            footprint.add_start(self, offset_of!(RcConnection, requester));
            return false;
        }
        footprint.add_start(self, offset_of!(RcConnection, cnp_allowed_at));
        self.requester.oldest().inspect(|message| footprint.add(*message));
        true
    }

    fn silence(&self, is_held: bool, profile: &ConnectionProfile) -> Option<Silence> {
        self.requester.silence(is_held, &profile.reliability)
    }

    fn skip_silence(&mut self, jump: &Jump, profile: &ConnectionProfile) -> Time {
        self.requester.skip_silence(jump.length);
        self.requester.deadline(jump.now, &profile.reliability).expect("a silent connection has a timer")
    }

    fn unsent_bytes(&self, profile: &ConnectionProfile) -> u64 {
        self.requester.unsent_packets() * u64::from(profile.reliability.mtu)
    }

    fn shorten(&mut self, bytes: u64, profile: &ConnectionProfile) -> u64 {
        let mtu = profile.reliability.mtu;
        self.requester.shorten(bytes / u64::from(mtu), mtu) * u64::from(mtu)
    }

    fn count_skipped(&mut self, packets: u64, profile: &ConnectionProfile) {
        self.requester.count_skipped(packets, &profile.reliability);
    }

    fn recovering_rate(&mut self, now: Time) -> Option<f64> {
        self.hear_cnp(now);
        self.controller.recovering_rate(now)
    }

    #[inline]
    fn on_packet(host: &mut Host<'w>, now: Time, pair_id: PairId, packet: &Packet, scheduler: &mut impl Scheduler) {
        host.on_rc_packet(now, pair_id, packet, scheduler);
    }

    #[inline]
    fn after_send(host: &mut Host<'w>, now: Time, pair_id: PairId, _: &Packet, scheduler: &mut impl Scheduler) {
        let QueuePair { connection, endpoint, profile, .. } = &mut host.pairs[pair_id];
        let rc = connection.rc();
        if !rc.ack_timer_pending
            && let Some(deadline) = rc.requester.deadline(now, &profile.reliability)
        {
            rc.ack_timer_pending = true;
            scheduler.schedule(ACK_TIMER.at(deadline, host.id, *endpoint));
        }
    }

    fn on_timer(host: &mut Host<'w>, now: Time, pair_id: PairId, timer: Timer, scheduler: &mut impl Scheduler) {
        match timer {
            ACK_TIMER => host.on_ack_timer(now, pair_id, scheduler),
            CNP_TIMER => host.on_cnp_timer(now, pair_id, scheduler),
        }
    }

    fn on_flush(host: &mut Host<'w>, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) {
        host.report_completions(now, pair_id, scheduler);
        host.review(now, pair_id, scheduler);
    }
}

impl Host<'_> {
    fn on_ack_timer(&mut self, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) {
        let QueuePair { ref mut connection, profile, endpoint, .. } = self.pairs[pair_id];
        let rc = connection.rc();
        let is_new_silence = rc.requester.has_progressed_since_timeout();
        let timeout = rc.requester.on_timer(now, &profile.reliability);
        let deadline = rc.requester.deadline(now, &profile.reliability);
        rc.ack_timer_pending = deadline.is_some();
        if let Some(deadline) = deadline {
            scheduler.schedule(ACK_TIMER.at(deadline, self.id, endpoint));
        }
        if matches!(timeout, Timeout::Retrying | Timeout::Failed) {
            rc.on_loss(now, Half::Requests, profile);
            if let Some(cut) = profile.rate_control.slow_restart {
                // However long a silence lasts, it tells of one loss.
                let least_cut = if is_new_silence { cut } else { 0.0 };
                rc.controller.on_slow_restart(now, least_cut);
            }
            self.totals(endpoint).timeouts += 1;
            self.report_completions(now, pair_id, scheduler);
            self.review(now, pair_id, scheduler);
        }
    }
}
