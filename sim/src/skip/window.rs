//! A stretch of packets that may stand for a jump, read in batches of equal length.

use super::histogram::Histogram;
use super::totals::{Counters, Totals};
use super::watched::{WatchedFlow, delivered, watch_flows, watch_requests};
use super::{SampledLoad, Watch};
use crate::engine::Engine;
use crate::nic::Sample;
use crate::node::Node;
use crate::probes::{DropCause, Sampler, every_port};
use crate::run::host_mut;
use crate::setup::World;
use crate::units::{Span, Time};

/// A window has from this many to twice as many.
pub(super) const BATCHES: usize = 16;
/// A port is full, or held throughout, from this share up.
pub(super) const THROUGHOUT: f64 = 0.995;

/// Means over one batch. Rates are for each picosecond.
#[derive(Clone, Default)]
pub(super) struct Batch {
    /// Payload delivered, by traffic.
    pub goodput: Vec<f64>,
    /// The same for each of [`Window::flows`].
    pub flows: Vec<f64>,
    /// For each port: the bytes that wait, the share of its rate that it sends, and the share of the time that it is held.
    pub queued: Vec<f64>,
    pub busy: Vec<f64>,
    pub held: Vec<f64>,
    /// For each port, the packets that it marks.
    pub marks: Vec<f64>,
    /// By traffic, at the end: the samples under way, and the mean share of its rate that a lasting connection has lost.
    pub backlog: Vec<f64>,
    pub throttle: Vec<f64>,
    /// By traffic, the samples that failed.
    pub failures: Vec<f64>,
    /// Drops, and those that are a link's own losses.
    pub counts: Vec<f64>,
    /// By traffic, the times of the samples that succeeded.
    pub times: Vec<Histogram>,
}

pub(super) const DROPS: usize = 0;
pub(super) const LINK_LOSSES: usize = 1;

impl Batch {
    fn means(&mut self) -> [&mut Vec<f64>; 10] {
        let Batch { goodput, flows, queued, busy, held, marks, backlog, throttle, failures, counts, .. } = self;
        [goodput, flows, queued, busy, held, marks, backlog, throttle, failures, counts]
    }

    fn join(mut self, mut later: Batch) -> Batch {
        for (ours, theirs) in self.means().into_iter().zip(later.means()) {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours = ours.midpoint(*theirs));
        }
        self.times.iter_mut().zip(&later.times).for_each(|(ours, theirs)| ours.absorb(theirs));
        self
    }
}

#[derive(Clone)]
pub(super) struct Window {
    pub since: Time,
    /// Of a batch.
    pub width: Span,
    pub batches: Vec<Batch>,
    pub flows: Vec<WatchedFlow>,
    pub requests: Vec<WatchedFlow>,
    pub totals: Totals,
    /// The sum of [`Node::changes`] at the start.
    pub changes: u64,
    /// The timeouts of each fixed endpoint that had any at the start.
    pub timeouts: Vec<(u32, u32)>,
    /// The deepest that each port's queue has been.
    pub peaks: Vec<u32>,
    /// The running totals at the end of the last batch, in the places of the means that they give.
    last: Batch,
    failures: Vec<f64>,
    times: Vec<Histogram>,
}

pub(super) fn changes<'w>(engine: &mut impl Engine<'w>, world: &World) -> u64 {
    (0..world.nodes.len() as u32).map(|id| engine.node_mut(id).changes()).sum()
}

/// The payload of each traffic that has been delivered.
pub(super) fn goodput<'w>(engine: &mut impl Engine<'w>, world: &World) -> Vec<f64> {
    let mut totals = vec![0.0; world.traffic_count];
    for id in 0..world.host_count() as u32 {
        for &(traffic, bytes) in host_mut(engine, id).delivered_by_traffic() {
            totals[usize::from(traffic)] += bytes as f64;
        }
    }
    totals
}

impl Window {
    pub fn begin<'w>(
        counters: &mut Counters<'_, 'w, impl Engine<'w>>,
        sampler: &mut Sampler<'w>,
        loads: &[SampledLoad],
        now: Time,
        width: Span,
    ) -> Window {
        let world = counters.world;
        let totals = counters.read(now);
        let engine = &mut *counters.engine;
        (0..world.nodes.len() as u32).for_each(|id| engine.node_mut(id).begin_window());
        let all_timeouts = crate::run::hosts(engine, world).flat_map(|host| host.endpoint_totals());
        let timeouts = (0..).zip(all_timeouts.map(|totals| totals.timeouts)).filter(|(_, count)| *count > 0).collect();
        let mut window = Window {
            since: now,
            width,
            batches: Vec::new(),
            flows: watch_flows(engine, world, now),
            requests: watch_requests(engine, world, loads, now),
            totals,
            changes: changes(engine, world),
            timeouts,
            peaks: vec![0; every_port(world).count()],
            last: Batch::default(),
            failures: vec![0.0; world.traffic_count],
            times: vec![Histogram::default(); world.traffic_count],
        };
        window.last = window.read_totals(engine, world, sampler, now);
        window.peaks.fill(0);
        window
    }

    pub fn next_batch_end(&self) -> Time {
        self.since + self.width * (self.batches.len() as u64 + 1)
    }

    pub fn watch(&self) -> Watch {
        Watch { since: self.since, now: self.since + self.width * self.batches.len() as u64 }
    }

    pub fn on_sample(&mut self, Sample { traffic, record, .. }: &Sample) {
        match record.succeeded {
            true => self.times[usize::from(*traffic)].add(record.time - record.start),
            false => self.failures[usize::from(*traffic)] += 1.0,
        }
    }

    fn read_totals<'w>(
        &mut self,
        engine: &mut impl Engine<'w>,
        world: &World,
        sampler: &mut Sampler<'w>,
        now: Time,
    ) -> Batch {
        let mut totals = Batch {
            goodput: goodput(engine, world),
            flows: self.flows.iter().map(|flow| delivered(engine, world, flow.issuer) as f64).collect(),
            failures: self.failures.clone(),
            counts: vec![0.0; 2],
            ..Batch::default()
        };
        for ((id, port), peak) in every_port(world).zip(&mut self.peaks) {
            let node = engine.node_mut(id);
            let queue = sampler.read_queue(node, port, now);
            let link = node.link(port);
            let counters = link.counters(now);
            *peak = queue.peak.max(*peak);
            totals.queued.push(queue.byte_picos as f64);
            totals.busy.push(counters.wire_bytes as f64 * link.picos_per_byte());
            totals.held.push(counters.paused.0 as f64);
            totals.marks.push(queue.marks as f64);
            totals.counts[DROPS] += counters.drops as f64;
            let losses = link.drops().iter().filter(|drop| drop.cause == DropCause::LinkLoss);
            totals.counts[LINK_LOSSES] += losses.map(|drop| drop.frames as f64).sum::<f64>();
        }
        totals
    }

    pub fn end_batch<'w>(&mut self, engine: &mut impl Engine<'w>, world: &World, sampler: &mut Sampler<'w>, now: Time) {
        let totals = self.read_totals(engine, world, sampler, now);
        let mut batch = totals.clone();
        for (means, before) in batch.means().into_iter().zip(self.last.means()) {
            means.iter_mut().zip(before).for_each(|(mean, before)| *mean = (*mean - *before) / self.width.0 as f64);
        }
        self.last = totals;
        batch.times = std::mem::replace(&mut self.times, vec![Histogram::default(); world.traffic_count]);
        for ((id, port), queued) in every_port(world).zip(&mut batch.queued) {
            let Node::Host(host) = engine.node(id) else { break };
            *queued = host.received_waiting(port).into();
        }
        batch.backlog = vec![0.0; world.traffic_count];
        let mut throttles = vec![(0.0, 0.0); world.traffic_count];
        for id in 0..world.host_count() as u32 {
            let host = host_mut(engine, id);
            host.samples().open().for_each(|sample| batch.backlog[usize::from(sample.traffic)] += 1.0);
            host.each_throttle(now, |traffic, lost| {
                let (sum, count) = &mut throttles[usize::from(traffic)];
                *sum += lost;
                *count += 1.0;
            });
        }
        batch.throttle = throttles.into_iter().map(|(sum, count)| sum / f64::max(count, 1.0)).collect();
        self.batches.push(batch);
    }

    /// Joins its batches in pairs once it has twice as many as it needs.
    pub fn coarsen_if_full(&mut self) {
        if self.batches.len() < 2 * BATCHES {
            return;
        }
        let mut batches = std::mem::take(&mut self.batches).into_iter();
        self.batches = std::iter::from_fn(|| Some(batches.next()?.join(batches.next()?))).collect();
        self.width = self.width * 2;
    }

    pub fn has_marks(&self) -> bool {
        self.batches.iter().flat_map(|batch| &batch.marks).any(|marks| *marks > 0.0)
    }

    pub fn is_paused_in_turns(&self, port: usize) -> bool {
        let held = self.mean(|batch| batch.held[port]);
        held > 0.0 && held < THROUGHOUT
    }

    /// One quantity, batch by batch.
    pub fn series(&self, of: impl Fn(&Batch) -> f64 + Clone) -> impl Iterator<Item = f64> + Clone {
        self.batches.iter().map(of)
    }

    pub fn mean(&self, of: impl Fn(&Batch) -> f64 + Clone) -> f64 {
        self.series(of).sum::<f64>() / self.batches.len() as f64
    }
}
