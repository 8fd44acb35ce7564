//! What a window reads of a host, and what a jump does to it.

use super::Host;
use super::connection::{Connection, Timer, Transport, dispatch};
use super::endpoints::PairState;
use super::faults::Intake;
use super::program::Command;
use super::queue_pair::{PairId, QueuePair};
use crate::congestion::Controller;
use crate::engine::{Cause, Event};
use crate::probes::EndpointTotals;
use crate::skip::{Jump, Tally, Watch, add_to};
use crate::units::{Span, Time};

/// The wait of a connection for an answer that is due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Silence {
    pub since: Time,
    /// When its timer will next act on that.
    pub deadline: Time,
}

/// TCP's, which grows by a segment in each round trip for as long as nothing cuts it.
#[derive(Clone, Copy)]
pub(crate) struct CongestionWindow {
    pub bytes: u64,
    /// The sequence at which it was last cut.
    pub cut_at: Option<u64>,
}

/// A lone segment of TCP is not answered at once, so its sender cannot tell whether it arrived.
#[derive(Clone, Copy, Default)]
pub(crate) struct DelayedAcks {
    pub awaited_since: Option<Time>,
    /// Whether this end is holding one back.
    pub is_owed: bool,
}

/// One end of a fixed connection that is open.
pub(crate) struct ConnectionState {
    pub endpoint: u32,
    pub traffic: u16,
    pub silence: Option<Silence>,
    pub delayed_acks: DelayedAcks,
    /// Whether it has a packet that waits for its pace.
    pub is_pacing: bool,
    pub timeouts: u32,
}

/// The first word of the keys of a host's totals. Those of its links come before.
const OF_ENDPOINT: u32 = 1 << 31;
const OF_TRAFFIC: u32 = OF_ENDPOINT + 1;
/// A slower flow keeps the cycle that it has, since a whole window could pass before it fell into another.
const CYCLES_OF_A_WINDOW: u64 = 4;

impl<'w> Host<'w> {
    /// The queue pairs of fixed endpoints. A flow on an ephemeral one is never skipped over while it is silent.
    fn fixed_pairs(&self) -> Vec<PairId> {
        let is_live = |pair_id: &PairId| {
            let endpoint = self.pairs[*pair_id].endpoint;
            self.slot(endpoint) < self.fixed_count() && self.pair_if_open(endpoint) == Some(*pair_id)
        };
        self.pairs.ids().filter(is_live).collect()
    }

    fn silence(&self, pair_id: PairId) -> Option<Silence> {
        let pair = &self.pairs[pair_id];
        let is_held = self.ports[pair.port as usize].link.paused >> pair.priority & 1 != 0;
        dispatch!(&pair.connection, |own| own.silence(is_held, pair.profile))
    }

    fn silence_throughout(&self, pair_id: PairId, since: Time) -> Option<Silence> {
        self.silence(pair_id).filter(|silence| silence.since <= since)
    }

    pub fn silent_since(&self, endpoint: u32) -> Option<Time> {
        Some(self.silence(self.pair_if_open(endpoint)?)?.since)
    }

    /// The most queue pairs that it has had at once.
    pub fn most_pairs(&self) -> usize {
        self.pairs.ids().len()
    }

    pub fn each_connection(&self, now: Time, mut visit: impl FnMut(ConnectionState)) {
        for pair_id in self.fixed_pairs() {
            let pair = &self.pairs[pair_id];
            visit(ConnectionState {
                endpoint: pair.endpoint,
                traffic: pair.profile.traffic,
                silence: self.silence(pair_id),
                delayed_acks: dispatch!(&pair.connection, |own| own.delayed_acks()),
                is_pacing: pair.has_packet() && pair.pacer.next_send > now,
                timeouts: self.endpoints[self.slot(pair.endpoint)].totals.timeouts,
            });
        }
    }

    pub fn controller(&mut self, endpoint: u32) -> Option<&mut Controller<'w>> {
        let pair_id = self.pair_if_open(endpoint)?;
        match &mut self.pairs[pair_id].connection {
            Connection::Rc(rc) => Some(&mut rc.controller),
            _ => None,
        }
    }

    pub fn congestion_window(&self, endpoint: u32) -> Option<CongestionWindow> {
        dispatch!(&self.pairs[self.pair_if_open(endpoint)?].connection, |own| own.congestion_window())
    }

    /// See [`Transport::recovering_rate`].
    pub fn recovering_rate(&mut self, endpoint: u32, now: Time) -> Option<f64> {
        let pair_id = self.pair_if_open(endpoint)?;
        dispatch!(&mut self.pairs[pair_id].connection, |own| own.recovering_rate(now))
    }

    /// Gives the traffic of each fixed connection, and the share of its line rate that it has yet to recover.
    pub fn each_throttle(&mut self, now: Time, mut visit: impl FnMut(u16, f64)) {
        for pair_id in self.fixed_pairs() {
            let pair = &mut self.pairs[pair_id];
            let line = self.world.port(self.id, pair.port).rate.0 as f64;
            let rate = dispatch!(&mut pair.connection, |own| own.recovering_rate(now));
            visit(pair.profile.traffic, rate.map_or(0.0, |rate| 1.0 - rate / line));
        }
    }

    /// The bytes in a port's receive buffer.
    pub fn received_waiting(&self, port: u32) -> u32 {
        self.pipeline.as_ref().map_or(0, |pipeline| pipeline.buffer.bytes(port))
    }

    /// See [`crate::node::Node::changes`]. A record is the end of a flow, or the loss of a connection.
    pub fn changes(&self) -> u64 {
        let records = &self.verbs.records;
        let generations: u64 = self.renewals.values().map(|renewal| u64::from(renewal.generation)).sum();
        records.len() as u64 + self.verbs.records_ended + self.reconnects + generations
    }

    pub fn next_program_change(&self, watch: Watch) -> Time {
        self.programs.iter().map(|program| program.next_change(&watch)).min().unwrap_or(Time::NEVER)
    }

    pub fn next_deadline(&self, watch: Watch) -> Time {
        let silences = self.fixed_pairs().into_iter().filter_map(|id| self.silence_throughout(id, watch.since));
        let handshakes = self.renewals.values().filter_map(|renewal| Some(renewal.handshake.as_ref()?.deadline));
        let stalled_since = self.pipeline.as_ref().and_then(|pipeline| match pipeline.health.intake {
            Intake::Stalled { since } => Some(since),
            Intake::Flowing | Intake::GivenUp => None,
        });
        let gives_up =
            stalled_since.zip(self.stall_timeout).map(|(since, timeout)| self.verbs.time_of(since + timeout));
        // With credits a NIC never gives up, and that time passes.
        let gives_up = gives_up.filter(|time| *time >= watch.now);
        silences.map(|silence| silence.deadline).chain(handshakes).chain(gives_up).min().unwrap_or(Time::NEVER)
    }

    pub fn each_total(&mut self, now: Time, since: Option<Time>, tally: &mut Tally) {
        for slot in 0..self.fixed_count() {
            let is_silent = match self.endpoints[slot].pair {
                PairState::Unused => continue,
                PairState::Open(pair_id) => {
                    since.is_some_and(|since| self.silence_throughout(pair_id, since).is_some())
                }
                PairState::Closed { .. } => false,
            };
            let key = |nth| [OF_ENDPOINT, slot as u32, nth];
            let EndpointTotals { delivered, retransmitted, cnps, timeouts, context_misses, cpu, .. } =
                &mut self.endpoints[slot].totals;
            for (nth, total) in (0..).zip([delivered, retransmitted, cnps, &mut cpu.0]) {
                add_to(total, key(nth), tally);
            }
            let shown = [if is_silent { 0 } else { *timeouts }, *context_misses];
            for ((nth, total), shown) in (4..).zip([timeouts, context_misses]).zip(shown) {
                *total = total.saturating_add(u32::try_from(tally(key(nth), shown.into())).unwrap_or(u32::MAX));
            }
            if let Some(work) = self.work.get_mut(slot) {
                add_to(&mut work.busy_until_now(now).0, key(6), tally);
            }
        }
        for (traffic, bytes) in &mut self.delivered {
            add_to(bytes, [OF_TRAFFIC, (*traffic).into(), 0], tally);
        }
    }

    pub fn add_delivered(&mut self, endpoint: u32, bytes: i64) {
        let traffic = self.connection(endpoint).traffic;
        let total = &mut self.totals(endpoint).delivered;
        *total = total.strict_add_signed(bytes);
        for (_, total) in self.delivered.iter_mut().filter(|entry| entry.0 == traffic) {
            *total = total.strict_add_signed(bytes);
        }
    }

    /// The endpoint of each long flow that this host has under way.
    pub fn flows(&mut self) -> Vec<u32> {
        self.skippable_bytes().into_iter().map(|(endpoint, _)| endpoint).collect()
    }

    /// The same, each with the bytes that a jump can take from it.
    pub fn skippable_bytes(&mut self) -> Vec<(u32, u64)> {
        let mut flows = Vec::new();
        for program in &mut self.programs {
            program.each_flow(&mut |own, unposted| flows.push((self.first_endpoint + own, unposted.saturating_sub(1))));
        }
        for (endpoint, bytes) in &mut flows {
            *bytes = bytes.saturating_add(self.unsent_bytes(*endpoint));
        }
        flows
    }

    /// See [`Transport::unsent_bytes`].
    pub fn unsent_bytes(&self, endpoint: u32) -> u64 {
        let pair = self.pair_if_open(endpoint).map(|pair_id| &self.pairs[pair_id]);
        pair.map_or(0, |pair| dispatch!(&pair.connection, |own| own.unsent_bytes(pair.profile)))
    }

    /// Takes so many bytes from each of those flows, as if it had sent them. Returns what could not be taken.
    pub fn skip_bytes(&mut self, mut sent: impl Iterator<Item = u64>) -> Vec<u64> {
        let mut rest = Vec::new();
        for program in &mut self.programs {
            program.each_flow(&mut |own, unposted| {
                let bytes = sent.next().expect("a jump has the flows of its window");
                let taken = bytes.min(unposted.saturating_sub(1));
                *unposted -= taken;
                rest.push((self.first_endpoint + own, bytes - taken));
            });
        }
        let shorten = |(endpoint, bytes): (u32, u64)| match self.pair_if_open(endpoint).filter(|_| bytes > 0) {
            Some(pair_id) => {
                let pair = &mut self.pairs[pair_id];
                bytes - dispatch!(&mut pair.connection, |own| own.shorten(bytes, pair.profile))
            }
            None => bytes,
        };
        rest.into_iter().map(shorten).collect()
    }

    pub fn skip(&mut self, jump: &Jump, events: &mut Vec<Event>) {
        let window_began = jump.since + self.verbs.skipped;
        events.extend(self.fault_timer.skip(jump, self.id));
        if let Some(pipeline) = &mut self.pipeline
            && let Intake::Stalled { since } = &mut pipeline.health.intake
            && *since > window_began
        {
            // One stall of a duty cycle moves with the clock.
            *since += jump.length;
        }
        for pair_id in self.fixed_pairs() {
            dispatch!(&mut self.pairs[pair_id].connection, |own| own.skip_as_receiver(jump));
            if self.silence_throughout(pair_id, jump.since).is_some() {
                let pair = &mut self.pairs[pair_id];
                let due = dispatch!(&mut pair.connection, |own| own.skip_silence(jump, pair.profile));
                events.push(Timer::First.at(due, self.id, pair.endpoint));
            } else {
                self.keep_beat(pair_id, jump);
            }
        }
        for (endpoint, renewal) in &mut self.renewals {
            let due = renewal.handshake.as_mut().and_then(|handshake| handshake.skip(jump.length));
            events.extend(due.map(|due| Event::timer(due, self.id, Cause::Reconnect, *endpoint)));
        }
        self.skip_programs(jump, window_began, events);
    }

    /// The time between the packets of a flow that runs at its `max_rate`.
    fn beat(&self, pair_id: PairId, watch: Watch) -> Option<Span> {
        let QueuePair { profile, pacer, .. } = &self.pairs[pair_id];
        let payload = profile.tcp().map_or(profile.reliability.mtu, |tcp| tcp.mss);
        let packets = u64::from(profile.reliability.ack_every) * CYCLES_OF_A_WINDOW;
        pacer.beat(watch.now, payload).filter(|gap| gap.0.saturating_mul(packets) <= watch.length().0)
    }

    pub fn has_beat(&self, endpoint: u32, watch: Watch) -> bool {
        self.pair_if_open(endpoint).is_some_and(|pair_id| self.beat(pair_id, watch).is_some())
    }

    /// Puts such a flow at the point of its cycle of packets and ACKs where it would have been. That decides whether a
    /// pause catches it with anything outstanding, and so whether it times out.
    fn keep_beat(&mut self, pair_id: PairId, jump: &Jump) {
        let Some(gap) = self.beat(pair_id, Watch { since: jump.since, now: jump.now }) else { return };
        let pair = &mut self.pairs[pair_id];
        // A receiver of TCP counts segments in twos, so that beat moves by whole pairs.
        let step = if pair.profile.tcp().is_some() { gap * 2 } else { gap };
        let packets = pair.pacer.keep_beat(step, jump.length);
        dispatch!(&mut pair.connection, |own| own.count_skipped(packets, pair.profile));
    }

    fn skip_programs(&mut self, jump: &Jump, window_began: Time, events: &mut Vec<Event>) {
        self.verbs.now = jump.now;
        self.verbs.skipped = Span(self.verbs.skipped.0 + jump.length.0);
        self.verbs.samples.skip(window_began, jump.length);
        for (index, program) in (0..).zip(&mut self.programs) {
            program.skip(&mut self.verbs, jump);
            events.extend(self.verbs.commands.drain(..).map(|command| match command {
                Command::WakeAt(time) => Event::timer(time, self.id, Cause::ProgramTimer, index),
                _ => unreachable!("in a jump a program may only ask to be woken"),
            }));
        }
    }
}
