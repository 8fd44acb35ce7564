//! A connection over TCP in a NIC: its timers, and the host's cores if the kernel runs it.

use std::collections::VecDeque;

use super::connection::{Connection, Timer, Transport};
use super::pacer::Pacer;
use super::queue_pair::PairId;
use super::skip::{CongestionWindow, DelayedAcks};
use super::{Host, Silence};
use crate::engine::{Cause, Event, Footprint, Scheduler};
use crate::packet::{Packet, flag};
use crate::setup::{ConnectionProfile, Endpoint, World};
use crate::skip::Jump;
use crate::transport::tcp::{Stack, Stream, Tcp};
use crate::transport::{Message, Timeout};
use crate::units::{Span, Time};

const RETRANSMISSION_TIMER: Timer = Timer::First;
const DELAYED_ACK_TIMER: Timer = Timer::Second;

#[derive(Clone)]
pub(super) struct TcpConnection<'w> {
    stream: Stream<'w>,
    /// The earliest pending event of each timer. Any other is stale.
    retransmission_at: Time,
    delayed_ack_at: Time,
    /// Packets on their way up the kernel's stack, each with the time at which it gets there.
    backlog: VecDeque<(Time, Packet)>,
}

impl<'w> Connection<'w> {
    #[inline]
    fn tcp(&mut self) -> &mut TcpConnection<'w> {
        let Connection::Tcp(tcp) = self else { unreachable!("this connection runs over TCP") };
        tcp
    }
}

impl<'w> TcpConnection<'w> {
    pub fn new(world: &World, end: Endpoint, tcp: &'w Tcp, finished: Option<u64>) -> TcpConnection<'w> {
        let handshake = Span(world.path_from(end).map(|(node, port)| 2 * world.port(node, port).delay.0).sum());
        TcpConnection {
            stream: Stream::new(tcp, world.connection_of(&end).reliability.max_reads, handshake, finished),
            retransmission_at: Time::NEVER,
            delayed_ack_at: Time::NEVER,
            backlog: VecDeque::new(),
        }
    }
}

impl<'w> Transport<'w> for TcpConnection<'w> {
    fn post(&mut self, message: Message, _: &ConnectionProfile) {
        self.stream.post(message);
    }

    fn has_failed(&self) -> bool {
        self.stream.has_failed()
    }

    #[inline]
    fn has_packet(&self) -> bool {
        self.stream.has_packet()
    }

    #[inline(never)]
    fn ready_at(&mut self, _: Time, _: &mut Pacer) -> Time {
        self.stream.ready_at()
    }

    #[inline]
    fn next_packet(host: &mut Host<'w>, now: Time, pair_id: PairId, _: &mut impl Scheduler) -> Option<Packet> {
        let pair = &mut host.pairs[pair_id];
        let packet = pair.connection.tcp().stream.next_packet(now);
        pair.pacer.on_sent(now, &packet, pair.profile);
        Some(packet.addressed_as(&pair.envelope))
    }

    #[inline]
    fn take_completion(&mut self) -> Option<(Message, bool)> {
        self.stream.take_completion()
    }

    fn finished_at(&self) -> Option<u64> {
        self.stream.finished_at().filter(|_| self.backlog.is_empty())
    }

    fn note_footprint(&self, _: &mut Footprint) -> bool {
        true
    }

    fn silence(&self, _: bool, _: &ConnectionProfile) -> Option<Silence> {
        self.stream.silence()
    }

    fn congestion_window(&self) -> Option<CongestionWindow> {
        Some(self.stream.congestion_window())
    }

    fn delayed_acks(&self) -> DelayedAcks {
        DelayedAcks { awaited_since: self.stream.lone_since(), is_owed: self.stream.ack_at().is_some() }
    }

    fn skip_silence(&mut self, jump: &Jump, _: &ConnectionProfile) -> Time {
        self.stream.skip_silence(jump.length);
        self.retransmission_at = self.stream.deadline().expect("a silent connection has a timer");
        self.retransmission_at
    }

    fn skip_as_receiver(&mut self, jump: &Jump) {
        self.stream.skip_as_receiver(jump);
    }

    fn unsent_bytes(&self, _: &ConnectionProfile) -> u64 {
        self.stream.unsent_bytes()
    }

    fn shorten(&mut self, bytes: u64, _: &ConnectionProfile) -> u64 {
        self.stream.shorten(bytes)
    }

    #[inline(never)]
    fn on_packet(host: &mut Host<'w>, now: Time, pair_id: PairId, packet: &Packet, scheduler: &mut impl Scheduler) {
        let Some(stack) = &host.tcp(pair_id).stream.tcp.stack else {
            host.take_segment(now, pair_id, packet, scheduler);
            return host.settle_tcp(now, pair_id, scheduler);
        };
        let due = host.occupy_core(now, pair_id, stack, packet) + stack.latency;
        host.tcp(pair_id).backlog.push_back((due, *packet));
        scheduler.schedule(Event::timer(due, host.id, Cause::Flush, packet.endpoint));
    }

    #[inline(never)]
    fn after_send(host: &mut Host<'w>, now: Time, pair_id: PairId, packet: &Packet, scheduler: &mut impl Scheduler) {
        if let Some(stack) = &host.tcp(pair_id).stream.tcp.stack {
            let free_at = host.occupy_core(now, pair_id, stack, packet);
            let pair = &mut host.pairs[pair_id];
            pair.held_until = pair.held_until.max(free_at);
        }
        host.arm_tcp_timers(now, pair_id, scheduler);
    }

    fn on_timer(host: &mut Host<'w>, now: Time, pair_id: PairId, timer: Timer, scheduler: &mut impl Scheduler) {
        let tcp = host.tcp(pair_id);
        match timer {
            RETRANSMISSION_TIMER if tcp.retransmission_at == now => {
                tcp.retransmission_at = Time::NEVER;
                if matches!(tcp.stream.on_timer(now), Timeout::Retrying | Timeout::Failed) {
                    host.totals(host.pairs[pair_id].endpoint).timeouts += 1;
                }
                host.settle_tcp(now, pair_id, scheduler);
            }
            DELAYED_ACK_TIMER if tcp.delayed_ack_at == now => {
                tcp.delayed_ack_at = Time::NEVER;
                host.receive(now, pair_id, scheduler, |connection, nic| connection.tcp().stream.on_ack_delay(now, nic));
                host.arm_tcp_timers(now, pair_id, scheduler);
            }
            _ => {}
        }
    }

    fn on_flush(host: &mut Host<'w>, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) {
        while let Some((_, packet)) = host.tcp(pair_id).backlog.pop_front_if(|(due, _)| *due <= now) {
            host.take_segment(now, pair_id, &packet, scheduler);
        }
        host.settle_tcp(now, pair_id, scheduler);
    }
}

impl<'w> Host<'w> {
    #[inline]
    fn tcp(&mut self, pair_id: PairId) -> &mut TcpConnection<'w> {
        self.pairs[pair_id].connection.tcp()
    }

    /// Gives a packet to the one core that serves its connection, and returns when that is done with it.
    fn occupy_core(&mut self, now: Time, pair_id: PairId, stack: &Stack, packet: &Packet) -> Time {
        let endpoint = self.pairs[pair_id].endpoint;
        let work = stack.work(packet);
        self.totals(endpoint).cpu += work;
        let core = self.slot(endpoint) % stack.cores as usize;
        self.cores.resize(self.cores.len().max(core + 1), Time::ZERO);
        self.cores[core] = self.cores[core].max(now) + work;
        self.cores[core]
    }

    #[inline]
    fn take_segment(&mut self, now: Time, pair_id: PairId, packet: &Packet, scheduler: &mut impl Scheduler) {
        self.totals(packet.endpoint).cnps += u64::from(packet.has(flag::ECN_ECHO));
        self.receive(now, pair_id, scheduler, |connection, nic| connection.tcp().stream.on_packet(now, packet, nic));
    }

    /// Acts on all that a segment or a timeout may have changed.
    #[inline]
    fn settle_tcp(&mut self, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) {
        self.report_completions(now, pair_id, scheduler);
        self.arm_tcp_timers(now, pair_id, scheduler);
        self.review(now, pair_id, scheduler);
    }

    #[inline]
    fn arm_tcp_timers(&mut self, now: Time, pair_id: PairId, scheduler: &mut impl Scheduler) {
        let pair = &mut self.pairs[pair_id];
        let TcpConnection { stream, retransmission_at, delayed_ack_at, .. } = pair.connection.tcp();
        let timers = [
            (RETRANSMISSION_TIMER, stream.deadline(), retransmission_at),
            (DELAYED_ACK_TIMER, stream.ack_at(), delayed_ack_at),
        ];
        for (timer, due, pending) in timers {
            if let Some(due) = due.map(|due| due.max(now)).filter(|due| due < pending) {
                *pending = due;
                scheduler.schedule(timer.at(due, self.id, pair.endpoint));
            }
        }
    }
}
