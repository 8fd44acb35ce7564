//! Finds the hosts that lose half their throughput or more once a fault has begun, and for how long.
//!
//! A host is held to the earlier rate of those of its connections that still have work, so a flow that ends takes its
//! share of the expectation with it. One that failed has work for ever.

use crate::engine::Engine;
use crate::run::hosts;
use crate::setup::World;
use crate::units::{Span, Time};

const SHORTEST_STRETCH: Span = Span::from_micros(100);
/// A host with no earlier rate is hit if it moves nothing at all for this long.
pub const SILENCE: Span = Span::from_micros(1000);
/// A stretch must be long enough for this many packets, or the gap between two would pass for a loss.
const FEWEST_PACKETS: u64 = 8;
/// Readings are this share of the time since a fault last began or ended apart, so a long stall takes few.
const STEP_IS_ONE_IN: u64 = 64;
/// A connection has work throughout a step if it has for this share, which allows for the gap between two messages.
const THROUGHOUT: f64 = 0.9;

/// When one end of a connection has had messages outstanding.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    open: u32,
    failed: bool,
    first_post: Option<Time>,
    changed_at: Time,
    busy: Span,
}

impl Work {
    fn busy_by(&self, now: Time) -> Span {
        if self.open > 0 || self.failed { self.busy + (now - self.changed_at) } else { self.busy }
    }

    pub fn on_post(&mut self, now: Time) {
        (self.busy, self.changed_at) = (self.busy_by(now), now);
        self.first_post.get_or_insert(now);
        self.open += 1;
    }

    pub fn on_completion(&mut self, now: Time, succeeded: bool) {
        (self.busy, self.changed_at) = (self.busy_by(now), now);
        self.open -= 1;
        self.failed |= !succeeded;
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blast {
    /// For each host, the time for which it was hit.
    pub hit: Vec<Span>,
    pub failed_connections: u64,
    /// Whether anything was delivered before the first fault, to compare with.
    pub has_baseline: bool,
}

/// One for each endpoint, as of the last reading.
#[derive(Clone, Copy, Default)]
struct End {
    delivered: u64,
    busy: Span,
    /// Bytes a picosecond that it received before the first fault.
    rate: f64,
    /// In the last step.
    gained: u64,
    had_work: bool,
    first_post: Option<Time>,
    failed: bool,
}

/// What one host did in one step, and what it had been doing before the fault.
#[derive(Clone, Copy, Default)]
struct Step {
    moved: u64,
    has_work: bool,
    /// Of the connections that have work, in bytes a picosecond.
    earlier_rate: f64,
    /// Whether one of them has no earlier rate.
    has_newcomer: bool,
    packet: u32,
    /// The longest that a cap on its rate puts between two packets.
    gap: Span,
}

/// Joins a host's steps into stretches that are long enough to judge.
#[derive(Clone, Copy, Default)]
struct Judge {
    /// Of all its connections before the fault, in bytes a picosecond.
    mean_rate: f64,
    length: Span,
    moved: u64,
    expected: f64,
    is_hit: bool,
    hit: Span,
}

impl Judge {
    fn add(&mut self, step: &Step, length: Span) {
        if !step.has_work {
            return self.close(false);
        }
        let rate = if step.has_newcomer { step.earlier_rate.max(self.mean_rate) } else { step.earlier_rate };
        self.length += length;
        self.moved += step.moved;
        self.expected += rate * length.0 as f64;
        let can_tell = self.expected >= (FEWEST_PACKETS * u64::from(step.packet)) as f64;
        let is_silent = self.moved == 0 && self.length >= SILENCE.max(step.gap * FEWEST_PACKETS);
        if self.length >= SHORTEST_STRETCH.max(step.gap * FEWEST_PACKETS) && can_tell {
            self.close(self.has_lost_half());
        } else if (is_silent && step.earlier_rate == 0.0) || (rate == 0.0 && self.moved > 0) {
            self.close(self.moved == 0);
        }
    }

    fn has_lost_half(&self) -> bool {
        2.0 * self.moved as f64 <= self.expected
    }

    fn close(&mut self, is_hit: bool) {
        // What is left of a stretch, too short to judge alone, goes with the one before it.
        let lasted = is_hit || (self.is_hit && self.has_lost_half());
        let hit = if lasted { self.hit + self.length } else { self.hit };
        *self = Judge { mean_rate: self.mean_rate, is_hit, hit, ..Judge::default() };
    }
}

pub(crate) struct BlastMeter<'w> {
    world: &'w World,
    /// Earlier rates are taken from here to the first fault.
    settled: Time,
    first_fault: Time,
    read_at: Time,
    ends: Vec<End>,
    judges: Vec<Judge>,
}

impl<'w> BlastMeter<'w> {
    /// `None` if there is no fault.
    pub fn new(world: &'w World, warmup: Time) -> Option<BlastMeter<'w>> {
        let first_fault = *world.faults.changes.first()?;
        Some(BlastMeter {
            world,
            settled: if warmup < first_fault { warmup } else { Time::ZERO },
            first_fault,
            read_at: Time::ZERO,
            ends: vec![End::default(); world.endpoints.len()],
            judges: vec![Judge::default(); world.host_count()],
        })
    }

    pub fn next_reading(&self) -> Time {
        let (changes, last) = (&self.world.faults.changes, self.read_at);
        let (past, coming) = changes.split_at(changes.partition_point(|change| *change <= last));
        let Some(&latest) = past.last() else { return if last < self.settled { self.settled } else { coming[0] } };
        let step = SHORTEST_STRETCH.max(Span((last - latest).0 / STEP_IS_ONE_IN));
        coming.first().map_or(last + step, |change| (last + step).min(*change))
    }

    pub fn read(&mut self, engine: &impl Engine<'w>, now: Time) {
        let length = now - std::mem::replace(&mut self.read_at, now);
        let readings = hosts(engine, self.world).flat_map(|host| host.endpoint_totals().zip(&host.work));
        for (end, (totals, work)) in self.ends.iter_mut().zip(readings) {
            let (delivered, busy) = (totals.delivered, work.busy_by(now));
            let had_work = (busy.0 - end.busy.0) as f64 >= THROUGHOUT * length.0 as f64;
            let (gained, Work { first_post, failed, .. }) = (delivered - end.delivered, *work);
            *end = End { delivered, busy, gained, had_work, first_post, failed, ..*end };
        }
        if now == self.first_fault {
            self.take_baseline(now);
        } else if now > self.first_fault && length > Span::ZERO {
            self.judge(length);
        }
    }

    fn take_baseline(&mut self, now: Time) {
        for (index, spec) in self.world.endpoints.iter().enumerate() {
            let [end, peer] = [index, spec.peer as usize].map(|index| self.ends[index]);
            let Some(began) = end.first_post.into_iter().chain(peer.first_post).min() else { continue };
            let rate_since = |time: Time| end.gained as f64 / (now - time.max(self.settled)).0.max(1) as f64;
            self.ends[index].rate = rate_since(began);
            for host in [spec.host, spec.peer_host] {
                self.judges[host as usize].mean_rate += rate_since(Time::ZERO);
            }
        }
    }

    fn judge(&mut self, length: Span) {
        let mut steps = vec![Step::default(); self.judges.len()];
        for (spec, end) in self.world.endpoints.iter().zip(&self.ends) {
            steps[spec.host as usize].moved += end.gained;
            steps[spec.peer_host as usize].moved += end.gained;
            let profile = &self.world.connection_profiles[spec.profile as usize];
            if !end.had_work || !profile.connected {
                continue;
            }
            let (peer, packet) = (&self.ends[spec.peer as usize], profile.reliability.mtu);
            // If both ends have work, each brings half.
            let rate = (end.rate + peer.rate) / if peer.had_work { 2.0 } else { 1.0 };
            let gap = profile.max_rate.map_or(Span::ZERO, |cap| cap.time_to_send(packet.into()));
            for host in [spec.host, spec.peer_host] {
                let step = &mut steps[host as usize];
                step.gap = if step.has_work { step.gap.min(gap) } else { gap };
                (step.has_work, step.packet) = (true, step.packet.max(packet));
                step.earlier_rate += rate;
                step.has_newcomer |= rate == 0.0;
            }
        }
        self.judges.iter_mut().zip(&steps).for_each(|(judge, step)| judge.add(step, length));
    }

    pub fn finish(mut self, engine: &impl Engine<'w>, now: Time, end_of_run: Time) -> Blast {
        // The engine may have gone on past the end of the run, where failed connections would still seem to wait.
        let overrun = now.since(end_of_run.max(self.read_at));
        self.read(engine, now);
        let total = |judge: &mut Judge| {
            let excess = if judge.is_hit && judge.has_lost_half() { overrun } else { Span::ZERO };
            judge.close(false);
            Span(judge.hit.0.saturating_sub(excess.0))
        };
        let has_failed = |(index, spec): &(u32, &crate::setup::Endpoint)| {
            let failed = [*index, spec.peer].iter().any(|end| self.ends[*end as usize].failed);
            *index < spec.peer && failed && self.world.connection(*index).connected
        };
        Blast {
            failed_connections: (0..).zip(&self.world.endpoints).filter(has_failed).count() as u64,
            has_baseline: self.ends.iter().any(|end| end.rate > 0.0),
            hit: self.judges.iter_mut().map(total).collect(),
        }
    }
}

#[test]
fn a_host_is_hit_while_it_has_work_and_moves_half_or_less() {
    let hit_us = |earlier_rate: f64, moved: &[Option<u64>]| {
        let mut judge = Judge::default();
        for moved in moved {
            let (has_work, moved) = (moved.is_some(), moved.unwrap_or(0));
            judge.add(&Step { moved, has_work, earlier_rate, packet: 1000, ..Step::default() }, SHORTEST_STRETCH);
        }
        judge.close(false);
        judge.hit.micros()
    };
    assert_eq!(hit_us(1e-3, &[Some(100_000), Some(49_000), Some(0), Some(51_000), None]), 200.0);
    // One packet in every other step is this host's usual pace.
    assert_eq!(hit_us(5e-6, &[Some(0), Some(1000)].repeat(20)), 0.0);
    assert_eq!([9, 15].map(|steps| hit_us(0.0, &vec![Some(0); steps])), [0.0, 1500.0]);
}
