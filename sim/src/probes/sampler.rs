//! Reads every port at fixed simulated times, to build the series and the totals.

use rayon::prelude::*;

use super::census::{Census, Peaks, Worst};
use super::recorder::{Candidate, Recorder};
use super::{Bin, History, PortGroup, PortTotals, QueueReading, Series, Track, WatchedPort};
use crate::engine::Engine;
use crate::node::Node;
use crate::setup::World;
use crate::units::{Span, Time};

/// A fabric with more ports than this has a series only for its worst.
const WATCH_ALL_UP_TO: usize = 160;
/// For their queues, and as many again for their pauses.
const MOST_WATCHED_FOR_EACH: usize = 24;

/// The highest-scoring ports so far, as (score, node, port). A late one displaces a milder early one.
#[derive(Clone, Default)]
struct Leaders(Vec<(u64, u32, u32)>);

impl Leaders {
    fn has(&self, watched: &WatchedPort) -> bool {
        self.0.iter().any(|&(_, node, port)| (node, port) == (watched.node, watched.port))
    }

    fn offer(&mut self, score: u64, node: u32, port: u32) {
        match self.0.iter_mut().find(|leader| (leader.1, leader.2) == (node, port)) {
            Some(leader) => leader.0 = leader.0.max(score),
            None => self.0.push((score, node, port)),
        }
        self.0.sort_by_key(|leader| std::cmp::Reverse(leader.0));
        self.0.truncate(MOST_WATCHED_FOR_EACH);
    }
}

#[derive(Clone)]
pub(crate) struct Sampler<'w> {
    world: &'w World,
    pub series: Series,
    /// For each port, node by node as the engine's parts hold them.
    peaks: Vec<Peaks>,
    /// How many of those each part has.
    part_sizes: Vec<usize>,
    /// Wire bytes and queue integral of each port at the end of the warm-up.
    warmup: Vec<(u64, u128)>,
    /// For each node, where its ports start in `peaks` and in `warmup`.
    first_port: Vec<usize>,
    /// For each node.
    groups: Vec<PortGroup>,
    /// By queue and by pauses.
    leaders: [Leaders; 2],
    recorder: Recorder,
    /// For each set of ports in the history.
    tier_of_set: Vec<u16>,
}

fn read(node: &mut Node, port: u32, now: Time, peaks: &mut Peaks) -> Bin {
    let link = node.link(port).counters(now);
    let queue = node.read_queue(port, now);
    peaks.in_bin = peaks.in_bin.max(queue.peak);
    peaks.measured = peaks.measured.max(queue.peak);
    Bin {
        wire_bytes: link.wire_bytes,
        pauses_sent: link.pauses_sent,
        paused: link.paused.0.into(),
        marks: queue.marks,
        drops: link.drops,
        peak_queue: peaks.in_bin,
    }
}

fn watch(node: u32, port: u32, totals: Bin) -> WatchedPort {
    WatchedPort { node, port, track: Track::starting_from(totals), ingress: Vec::new() }
}

impl<'w> Sampler<'w> {
    pub fn new(engine: &mut impl Engine<'w>, world: &'w World, width: Span) -> Sampler<'w> {
        let mut first_port = vec![0; world.nodes.len()];
        let mut peaks = Vec::new();
        let mut part_sizes = Vec::new();
        for nodes in engine.parts() {
            let before = peaks.len();
            for id in nodes.iter().map(|node| node.id() as usize) {
                first_port[id] = peaks.len();
                peaks.extend(world.nodes[id].ports.iter().map(|_| Peaks::default()));
            }
            part_sizes.push(peaks.len() - before);
        }
        let history = History::new(world);
        let mut tier_of_set = vec![0; history.sets.len()];
        for ((node, port), &set) in every_port(world).zip(&history.set_of) {
            peaks[first_port[node as usize] + port as usize] = Peaks::of_set(set);
            tier_of_set[set as usize] = world.port(node, port).tier;
        }
        for (place, recorded) in (0..).zip(&history.ports) {
            peaks[first_port[recorded.node as usize] + recorded.port as usize].place = Some(place);
        }
        let recorder = Recorder::new(world, &history);
        let port_count = peaks.len();
        let watched = every_port(world).filter(|_| port_count <= WATCH_ALL_UP_TO);
        let series = Series {
            width,
            bin_count: 0,
            tiers: vec![Track::default(); world.tier_count],
            ports: watched.map(|(node, port)| watch(node, port, Bin::default())).collect(),
            delivered: vec![Vec::new(); world.traffic_count],
            held: Default::default(),
            history,
        };
        let groups = (0..world.nodes.len() as u32).map(|node| group_of(world, node)).collect();
        Sampler {
            world,
            series,
            peaks,
            part_sizes,
            warmup: Vec::new(),
            first_port,
            groups,
            leaders: Default::default(),
            recorder,
            tier_of_set,
        }
    }

    pub fn end_bin(&mut self, engine: &mut impl Engine<'w>, now: Time) {
        for watched in &mut self.series.ports {
            let node = engine.node_mut(watched.node);
            let peaks = &mut self.peaks[self.first_port[watched.node as usize] + watched.port as usize];
            watched.track.push(read(node, watched.port, now, peaks));
            watched.ingress.push(node.read_ingress(watched.port, now));
        }
        let world = self.world;
        let scale = self.recorder.scale(self.series.width);
        let mut rest = &mut self.peaks[..];
        let peaks = self.part_sizes.iter().filter_map(|size| rest.split_off_mut(..*size));
        let parts: Vec<_> = engine.parts().into_iter().zip(peaks).collect();
        let read = |(nodes, peaks)| Census::take(world, nodes, peaks, scale, now);
        let census = match parts.len() {
            1 => parts.into_iter().map(read).reduce(Census::merge),
            _ => parts.into_par_iter().map(read).reduce_with(Census::merge),
        };
        let Census { sets, recorded, candidates, delivered, held, worst } = census.expect("an engine has a part");
        let mut tiers = vec![Bin::default(); world.tier_count];
        let mut whole_sets = vec![Bin::default(); self.tier_of_set.len()];
        for (set, totals) in &sets {
            whole_sets[*set as usize].absorb(totals);
            tiers[usize::from(self.tier_of_set[*set as usize])].absorb(totals);
        }
        self.recorder.add(&mut self.series.history, scale, &whole_sets, &recorded);
        self.start_histories(engine, candidates, now);
        let group = |&(node, _): &(u32, u64)| self.groups[node as usize];
        for members in held.chunk_by(|one, other| group(one) == group(other)) {
            let totals = self.series.held.entry(group(&members[0])).or_default();
            totals.resize(self.series.bin_count + 1, 0);
            totals[self.series.bin_count] += members.iter().map(|(_, nanos)| nanos).sum::<u64>();
        }
        let series = &mut self.series;
        series.tiers.iter_mut().zip(tiers).for_each(|(track, totals)| track.push(totals));
        series.delivered.iter_mut().zip(delivered).for_each(|(track, bytes)| track.push(bytes));
        series.bin_count += 1;
        if self.peaks.len() > WATCH_ALL_UP_TO {
            self.follow(worst);
        }
    }

    fn start_histories(&mut self, engine: &mut impl Engine<'w>, candidates: Vec<Candidate>, now: Time) {
        let history = &mut self.series.history;
        // The census has just taken the peaks.
        let totals_of = |node, port| read(engine.node_mut(node), port, now, &mut Peaks::default());
        let index = |node: u32, port: u32| self.first_port[node as usize] + port as usize;
        for (place, displaced) in self.recorder.admit(history, candidates, totals_of) {
            if let Some((node, port)) = displaced {
                self.peaks[index(node, port)].place = None;
            }
            let new = &history.ports[place];
            self.peaks[index(new.node, new.port)].place = Some(place as u16);
        }
    }

    /// For the end of the run: the history is too large to copy, so no bin can follow.
    pub fn take_series(&mut self) -> Series {
        let history = std::mem::take(&mut self.series.history);
        Series { history, ..self.series.clone() }
    }

    fn follow(&mut self, worst: [Worst; 2]) {
        let ports = &mut self.series.ports;
        for (leaders, Worst { score, node, port, totals }) in
            self.leaders.iter_mut().zip(worst).filter(|(_, new)| new.score > 0)
        {
            leaders.offer(score, node, port);
            if ports.iter().all(|old| (old.node, old.port) != (node, port)) {
                ports.push(watch(node, port, totals));
            }
        }
        ports.retain(|port| self.leaders.iter().any(|leaders| leaders.has(port)));
    }

    /// Reads a port's queue in the middle of a bin, and keeps the peak that this resets.
    pub fn read_queue(&mut self, node: &mut Node, port: u32, now: Time) -> QueueReading {
        let queue = node.read_queue(port, now);
        self.raise_peak(node.id(), port, queue.peak);
        queue
    }

    pub fn raise_peak(&mut self, node: u32, port: u32, bytes: u32) {
        let peaks = &mut self.peaks[self.first_port[node as usize] + port as usize];
        peaks.in_bin = peaks.in_bin.max(bytes);
        peaks.measured = peaks.measured.max(bytes);
    }

    pub fn end_warmup(&mut self, engine: &mut impl Engine<'w>, now: Time) {
        self.warmup = vec![(0, 0); self.peaks.len()];
        for (id, port) in every_port(self.world) {
            let node = engine.node_mut(id);
            let index = self.first_port[id as usize] + port as usize;
            let wire_bytes = read(node, port, now, &mut self.peaks[index]).wire_bytes;
            self.peaks[index].measured = 0;
            self.warmup[index] = (wire_bytes, node.read_queue(port, now).byte_picos);
        }
    }

    /// For each node, the totals of each of its ports. Call it once, since it takes their holds.
    pub fn totals(&self, engine: &mut impl Engine<'w>, now: Time) -> Vec<Vec<PortTotals>> {
        let of_node = |(id, &first): (u32, &usize)| {
            let node = engine.node_mut(id);
            let of_port = |(port, index): (u32, usize)| {
                let link = node.link(port).counters(now);
                let queue = node.read_queue(port, now);
                let (wire_bytes, byte_picos) = self.warmup.get(index).copied().unwrap_or_default();
                PortTotals {
                    link,
                    marks: queue.marks,
                    drops: node.link(port).drops().to_vec(),
                    holds: node.link_mut(port).take_holds(now),
                    watchdog_trips: node.link(port).trips().0,
                    trips: node.link(port).trips().1.to_vec(),
                    peak_headroom: node.peak_headroom(port),
                    wire_bytes_measured: link.wire_bytes - wire_bytes,
                    peak_queue: self.peaks[index].measured,
                    queue_byte_picos: queue.byte_picos - byte_picos,
                }
            };
            (0..self.world.nodes[id as usize].ports.len() as u32).zip(first..).map(of_port).collect()
        };
        (0..).zip(&self.first_port).map(of_node).collect()
    }
}

fn group_of(world: &World, node: u32) -> PortGroup {
    let is_host = |node: u32| (node as usize) < world.host_count();
    let peer = world.nodes[node as usize].ports.first().map_or(node, |port| port.peer);
    let of_hosts = is_host(node) && !is_host(peer);
    PortGroup { node: if of_hosts { peer } else { node }, of_hosts }
}

/// Each node and port, in order.
pub(crate) fn every_port(world: &World) -> impl Iterator<Item = (u32, u32)> + '_ {
    (0..).zip(&world.nodes).flat_map(|(node, spec)| (0..spec.ports.len() as u32).map(move |port| (node, port)))
}
