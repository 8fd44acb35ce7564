//! A queue pair that runs over TCP: its timers, and the host's cores if the kernel runs it.

use std::collections::VecDeque;

use super::Host;
use super::pipeline::Errand;
use crate::engine::{Agenda, Cause, Event};
use crate::packet::{Packet, flag};
use crate::transport::Timeout;
use crate::transport::tcp::{Stack, Stream};
use crate::units::Time;

pub(super) struct Socket<'w> {
    pub stream: Stream<'w>,
    /// The earliest pending event for the retransmission timer, and for the delayed ACK. Any other is stale.
    timer_at: Time,
    ack_at: Time,
    /// Packets on their way up the kernel's stack, each with the time at which it gets there.
    backlog: VecDeque<(Time, Packet)>,
}

impl<'w> Socket<'w> {
    pub fn new(stream: Stream<'w>) -> Socket<'w> {
        Socket { stream, timer_at: Time::NEVER, ack_at: Time::NEVER, backlog: VecDeque::new() }
    }

    pub fn finished_at(&self) -> Option<u64> {
        self.stream.finished_at().filter(|_| self.backlog.is_empty())
    }
}

impl<'w> Host<'w> {
    #[inline]
    fn socket(&mut self, slot: u32) -> &mut Socket<'w> {
        self.pairs[slot as usize].socket.as_mut().expect("this queue pair runs over TCP")
    }

    /// Gives a packet to the one core that serves its connection, and returns when that is done with it.
    fn occupy_core(&mut self, now: Time, slot: u32, stack: &Stack, packet: &Packet) -> Time {
        let (endpoint, work) = (self.pairs[slot as usize].endpoint, stack.work(packet));
        self.entry(endpoint).1.cpu += work;
        let core = ((endpoint - self.first_endpoint) % stack.cores) as usize;
        self.cores.resize(self.cores.len().max(core + 1), Time::ZERO);
        self.cores[core] = self.cores[core].max(now) + work;
        self.cores[core]
    }

    #[inline(never)]
    pub(super) fn on_segment(&mut self, now: Time, slot: u32, packet: &Packet, agenda: &mut impl Agenda) {
        let Some(stack) = &self.socket(slot).stream.tcp.stack else {
            self.take_segment(now, slot, packet, agenda);
            return self.settle_socket(now, slot, agenda);
        };
        let due = self.occupy_core(now, slot, stack, packet) + stack.latency;
        self.socket(slot).backlog.push_back((due, *packet));
        agenda.schedule(Event::timer(due, self.id, Cause::Flush, packet.endpoint));
    }

    #[inline]
    fn take_segment(&mut self, now: Time, slot: u32, packet: &Packet, agenda: &mut impl Agenda) {
        self.entry(packet.endpoint).1.cnps += u64::from(packet.has(flag::ECN_ECHO));
        self.with_stream(now, slot, agenda, |stream, out| stream.on_packet(now, packet, out));
    }

    pub(super) fn flush_socket(&mut self, now: Time, slot: u32, agenda: &mut impl Agenda) {
        while let Some((_, packet)) = self.socket(slot).backlog.pop_front_if(|waiting| waiting.0 <= now) {
            self.take_segment(now, slot, &packet, agenda);
        }
        self.settle_socket(now, slot, agenda);
    }

    #[inline(never)]
    pub(super) fn after_segment(&mut self, now: Time, slot: u32, packet: &Packet, agenda: &mut impl Agenda) {
        if let Some(stack) = &self.socket(slot).stream.tcp.stack {
            let free_at = self.occupy_core(now, slot, stack, packet);
            let pair = &mut self.pairs[slot as usize];
            pair.held_until = pair.held_until.max(free_at);
        }
        self.arm_socket(now, slot, agenda);
    }

    pub(super) fn on_retransmission_timer(&mut self, now: Time, slot: u32, agenda: &mut impl Agenda) {
        let socket = self.socket(slot);
        if socket.timer_at == now {
            socket.timer_at = Time::NEVER;
            if matches!(socket.stream.on_timer(now), Timeout::Retrying | Timeout::Failed) {
                self.entry(self.pairs[slot as usize].endpoint).1.timeouts += 1;
            }
            self.settle_socket(now, slot, agenda);
        }
    }

    pub(super) fn on_ack_delay(&mut self, now: Time, slot: u32, agenda: &mut impl Agenda) {
        if self.socket(slot).ack_at == now {
            self.socket(slot).ack_at = Time::NEVER;
            self.with_stream(now, slot, agenda, |stream, out| stream.on_ack_delay(now, out));
            self.arm_socket(now, slot, agenda);
        }
    }

    #[inline]
    fn settle_socket(&mut self, now: Time, slot: u32, agenda: &mut impl Agenda) {
        while let Some((message, succeeded)) = self.socket(slot).stream.take_completion() {
            self.convey(now, self.pairs[slot as usize].endpoint, Errand::Completion(message, succeeded), agenda);
        }
        self.arm_socket(now, slot, agenda);
        self.review(now, slot, agenda);
    }

    #[inline]
    fn arm_socket(&mut self, now: Time, slot: u32, agenda: &mut impl Agenda) {
        let (host, endpoint) = (self.id, self.pairs[slot as usize].endpoint);
        let Socket { stream, timer_at, ack_at, .. } = self.socket(slot);
        let timers = [(stream.deadline(), timer_at, Cause::AckTimer), (stream.ack_at(), ack_at, Cause::CnpTimer)];
        for (due, pending, cause) in timers {
            if let Some(due) = due.map(|due| due.max(now)).filter(|due| due < pending) {
                *pending = due;
                agenda.schedule(Event::timer(due, host, cause, endpoint));
            }
        }
    }
}
