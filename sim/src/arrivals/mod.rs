//! Flows that arrive while a run goes on, each over an *ephemeral* connection that exists only as long as it does.
//!
//! Between checkpoints the run draws the next arrivals, opens their connections, and takes back those of flows that have
//! ended. What it keeps of them is bounded by the [`Reservoir`], so memory follows the flows that are under way.

mod reservoir;

pub(crate) use reservoir::Reservoir;

use std::sync::Arc;

use dyn_clone::DynClone;

use crate::engine::{Cause, Engine, Event, NOTICE};
use crate::nic::{Record, Sample};
use crate::packet::Packet;
use crate::probes::EndpointTotals;
use crate::random::KeyedMap;
use crate::run::host_mut;
use crate::setup::{Endpoint, World};
use crate::units::{Span, Time};

/// Arrivals are drawn in slices of about this many, and as many more as there are hosts.
const ARRIVALS_OF_A_SLICE: usize = 2048;
/// A slice that has been drawn moves with a jump, so it is shorter than any margin before a change of load.
const LONGEST_SLICE: Span = Span::from_micros(100);

/// One flow that is about to arrive.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// The issuing end first. Their `peer` is filled in when the connection is opened.
    pub ends: [Endpoint; 2],
    pub bytes: u64,
}

/// Draws the arrivals of one traffic, in order of time.
pub trait Source: Send + DynClone {
    /// The date of the next, or [`Time::NEVER`].
    fn next_at(&self) -> Time;
    fn take(&mut self, world: &World) -> Arrival;
    /// Leaves out those that come before `date`. The later ones are as they would have been.
    fn pass_until(&mut self, date: Time);
}

dyn_clone::clone_trait_object!(Source);

/// The arrivals of one traffic, which come whatever became of earlier ones.
#[derive(Clone)]
pub struct OpenLoop {
    pub source: Box<dyn Source>,
    pub until: Time,
    /// The mean number of arrivals.
    pub per_second: f64,
}

/// A flow that arrived in the run.
#[derive(Clone, Debug, PartialEq)]
pub struct EphemeralFlow {
    /// The issuing end first, each with the number that the other had.
    pub ends: [Endpoint; 2],
    pub bytes: u64,
    /// At the time limit, if it was still under way then.
    pub totals: [EndpointTotals; 2],
    pub delivered_in_warmup: u64,
}

/// Both ends of each ephemeral connection, by the host and the number of the first. Most switches have no need of it.
pub(crate) type Directory = Arc<KeyedMap<[Endpoint; 2]>>;

#[derive(Clone)]
struct OpenFlow {
    flow: EphemeralFlow,
    /// Its place among all arrivals.
    order: u64,
    /// Whether it arrives within the time limit. Later ones only keep up the load.
    is_measured: bool,
    sample: Option<Sample>,
}

impl EphemeralFlow {
    /// The host and the number of each end.
    fn addresses(&self) -> [(u32, u32); 2] {
        let [near, far] = self.ends;
        [(near.host, far.peer), (far.host, near.peer)]
    }

    fn read_totals<'w>(&mut self, engine: &mut impl Engine<'w>) {
        self.totals = self.addresses().map(|(host, number)| *host_mut(engine, host).totals(number));
    }

    fn delivered(&self) -> u64 {
        self.totals[0].delivered + self.totals[1].delivered
    }
}

/// The ephemeral connections of a run, and all that it has timed of arrivals and requests.
#[derive(Clone)]
pub(crate) struct Arrivals {
    loops: Vec<OpenLoop>,
    limit: Time,
    slice: Span,
    /// By the key of each flow's sample.
    open: Vec<Option<OpenFlow>>,
    free_keys: Vec<u32>,
    /// The keys of flows that need their connection no more.
    released: Vec<u32>,
    drawn: u64,
    /// The measured flows that have yet to end, and when the last one did.
    unended: usize,
    last_end: Time,
    is_warming_up: bool,
    is_past_limit: bool,
    /// A capture names its frames' connections by their numbers, so none is used again.
    keeps_all: bool,
    reservoir: Reservoir,
    /// The flows and requests that were under way at the last collection.
    pub under_way: usize,
    /// On the packet clock: the end of the last slice, and when the next is drawn.
    drawn_until: Time,
    pub next_draw: Time,
}

impl Arrivals {
    pub fn new(world: &World, loops: Vec<OpenLoop>, warmup: Time, limit: Time) -> Arrivals {
        let per_second: f64 = loops.iter().map(|open_loop| open_loop.per_second).sum();
        let slice = (ARRIVALS_OF_A_SLICE + world.host_count()) as f64 * 1e12 / per_second;
        Arrivals {
            drawn_until: Time::ZERO,
            next_draw: Time::ZERO,
            under_way: 0,
            loops,
            limit,
            slice: Span(slice as u64).clamp(Span(1), LONGEST_SLICE),
            open: Vec::new(),
            free_keys: Vec::new(),
            released: Vec::new(),
            drawn: 0,
            unended: 0,
            last_end: Time::ZERO,
            is_warming_up: warmup > Time::ZERO,
            is_past_limit: false,
            keeps_all: world.tap.is_some(),
            reservoir: Reservoir::new(warmup, world.tap.is_some()),
        }
    }

    /// On the run's clock: when each open loop that has not stopped next has an arrival, and its index.
    fn coming(&self) -> impl Iterator<Item = (Time, usize)> {
        self.loops.iter().enumerate().filter_map(|(index, open_loop)| {
            let time = open_loop.source.next_at();
            (time < open_loop.until).then_some((time, index))
        })
    }

    /// Takes back the connections that are done with, and opens those of the next slice. `now` is on the packet clock,
    /// which lags the run's by `skipped`.
    pub fn draw<'w>(&mut self, engine: &mut impl Engine<'w>, world: &World, now: Time, skipped: Span) {
        self.retire_released(engine);
        self.drawn_until = now + self.slice + NOTICE;
        let until = self.drawn_until + skipped;
        while let Some((start, index)) = self.coming().min().filter(|(start, _)| *start < until) {
            let arrival = self.loops[index].source.take(world);
            self.open(engine, arrival, start < self.limit, start - skipped);
        }
        self.plan_draw(skipped);
        if world.switches_look_up_senders() {
            self.publish_directory(engine, world);
        }
    }

    /// Sets the next draw for just before the next arrival.
    fn plan_draw(&mut self, skipped: Span) {
        self.next_draw = self.coming().min().map_or(Time::NEVER, |(start, _)| start - skipped - NOTICE);
    }

    fn open<'w>(&mut self, engine: &mut impl Engine<'w>, arrival: Arrival, is_measured: bool, start: Time) {
        let Arrival { mut ends, bytes } = arrival;
        let numbers = ends.map(|end| host_mut(engine, end.host).reserve_ephemeral());
        (ends[0].peer, ends[1].peer) = (numbers[1], numbers[0]);
        host_mut(engine, ends[0].host).open_ephemeral(numbers[0], ends);
        host_mut(engine, ends[1].host).open_ephemeral(numbers[1], [ends[1], ends[0]]);
        let key = self.free_keys.pop().unwrap_or_else(|| {
            self.open.push(None);
            self.open.len() as u32 - 1
        });
        let flow = EphemeralFlow { ends, bytes, totals: Default::default(), delivered_in_warmup: 0 };
        self.open[key as usize] = Some(OpenFlow { flow, order: self.drawn, is_measured, sample: None });
        self.drawn += 1;
        self.unended += usize::from(is_measured);
        let packet = Packet { sequence: key, word: bytes, ..Packet::default() };
        engine.schedule(Event { time: start, node: ends[0].host, index: numbers[0], packet, cause: Cause::NewFlow });
    }

    fn publish_directory<'w>(&self, engine: &mut impl Engine<'w>, world: &World) {
        let entries = self.open.iter().flatten().flat_map(|open| {
            let [near, far] = open.flow.ends;
            let keys = open.flow.addresses().map(|(host, number)| Endpoint::key(host, number));
            keys.into_iter().zip([[near, far], [far, near]])
        });
        let directory: Directory = Arc::new(entries.collect());
        for switch in world.host_count() as u32..world.nodes.len() as u32 {
            engine.node_mut(switch).set_directory(directory.clone());
        }
    }

    /// Takes in the samples that have ended since the last call, and shows each to `watch`.
    pub fn collect<'w>(&mut self, engine: &mut impl Engine<'w>, world: &World, mut watch: impl FnMut(&Sample)) {
        self.under_way = 0;
        for id in 0..world.host_count() as u32 {
            let samples = host_mut(engine, id).samples();
            self.under_way += samples.open_count();
            self.released.append(&mut samples.released);
            for sample in samples.ended.drain(..) {
                watch(&sample);
                self.take_sample(id, sample);
            }
        }
        self.under_way = self.under_way.max(self.open.len() - self.free_keys.len());
    }

    fn take_sample(&mut self, host: u32, sample: Sample) {
        if !sample.is_ephemeral {
            if sample.record.start < self.limit {
                self.reservoir.offer(sample, u64::from(host) << 40 | sample.serial, None);
            }
            return;
        }
        let open = self.open[sample.record.key as usize].as_mut().expect("a flow is open until it is retired");
        open.sample = Some(sample);
        if open.is_measured && sample.record.time != Time::NEVER {
            self.unended -= 1;
            self.last_end = self.last_end.max(sample.record.time);
        }
    }

    fn retire_released<'w>(&mut self, engine: &mut impl Engine<'w>) {
        for key in std::mem::take(&mut self.released) {
            let addresses = self.open[key as usize].as_ref().expect("it is released once").flow.addresses();
            if addresses.iter().any(|&(host, number)| host_mut(engine, host).is_at_work(number)) {
                self.released.push(key);
                continue;
            }
            self.keep(engine, key);
            self.free_keys.push(key);
            for (host, number) in addresses {
                host_mut(engine, host).close_ephemeral(number, !self.keeps_all);
            }
        }
    }

    /// Passes a flow on to the reservoir, if it has arrived and is measured.
    fn keep<'w>(&mut self, engine: &mut impl Engine<'w>, key: u32) {
        let Some(OpenFlow { mut flow, order, is_measured: true, sample: Some(sample) }) =
            self.open[key as usize].take()
        else {
            return;
        };
        if sample.record.start >= self.limit {
            return;
        }
        if !self.is_past_limit {
            flow.read_totals(engine);
        }
        if self.is_warming_up {
            flow.delivered_in_warmup = flow.delivered();
        }
        self.reservoir.offer(sample, order, Some(Box::new(flow)));
    }

    pub fn end_warmup<'w>(&mut self, engine: &mut impl Engine<'w>) {
        self.is_warming_up = false;
        for OpenFlow { flow, .. } in self.open.iter_mut().flatten() {
            flow.read_totals(engine);
            flow.delivered_in_warmup = flow.delivered();
        }
    }

    /// What the connections carry after this is left out of their totals.
    pub fn reach_limit<'w>(&mut self, engine: &mut impl Engine<'w>, date: Time) {
        self.limit = self.limit.min(date);
        self.is_past_limit = true;
        self.open.iter_mut().flatten().for_each(|open| open.flow.read_totals(engine));
    }

    /// Call at the end of a jump. The slice that was drawn has moved with it, and all later arrivals keep their dates.
    pub fn skip(&mut self, now: Time, skipped: Span) {
        let date = self.drawn_until.max(now + NOTICE) + skipped;
        self.loops.iter_mut().for_each(|open_loop| open_loop.source.pass_until(date));
        self.plan_draw(skipped);
    }

    pub fn has_more(&self) -> bool {
        self.next_draw != Time::NEVER
    }

    /// When the last measured flow ended, if none is under way or still to come.
    pub fn finished_at(&self) -> Option<Time> {
        let is_done = self.unended == 0 && self.coming().all(|(start, _)| start >= self.limit);
        is_done.then_some(self.last_end)
    }

    /// The records of requests, and the flows that arrived with theirs, each by its start. Call it once.
    pub fn finish<'w>(
        &mut self,
        engine: &mut impl Engine<'w>,
        world: &World,
    ) -> (Vec<Record>, Vec<(Record, Box<EphemeralFlow>)>) {
        self.collect(engine, world, |_| {});
        for id in 0..world.host_count() as u32 {
            let unfinished = Vec::from_iter(host_mut(engine, id).samples().open().copied());
            unfinished.into_iter().for_each(|sample| self.take_sample(id, sample));
        }
        (0..self.open.len() as u32).for_each(|key| self.keep(engine, key));
        self.reservoir.finish()
    }
}
