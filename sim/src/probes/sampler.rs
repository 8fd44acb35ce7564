//! Reads every port at fixed simulated times, to build the series and the totals.

use super::{Bin, PortGroup, PortTotals, Series, Track, WatchedPort};
use crate::engine::Engine;
use crate::node::Node;
use crate::setup::World;
use crate::units::{Span, Time};

/// A fabric with more ports than this has a series only for its worst.
const WATCH_ALL_UP_TO: usize = 160;
/// For their queues, and as many again for their pauses.
const MOST_WATCHED_FOR_EACH: usize = 24;

/// The highest-scoring ports so far, as (score, node, port). A late one displaces a milder early one.
#[derive(Default)]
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

#[derive(Clone, Copy, Default)]
struct Peaks {
    tier: u16,
    in_bin: u32,
    measured: u32,
    /// Pauses sent by the start of the bin.
    pauses_before: u64,
}

pub(crate) struct Sampler<'w> {
    world: &'w World,
    pub series: Series,
    /// For each port, node by node.
    peaks: Vec<Peaks>,
    /// Wire bytes and queue integral of each port at the end of the warm-up.
    warmup: Vec<(u64, u128)>,
    first_port: Vec<usize>,
    /// By queue and by pauses.
    leaders: [Leaders; 2],
}

#[inline(always)]
fn read(node: &mut Node, port: u32, now: Time, peaks: &mut Peaks) -> Bin {
    let (link, queue) = (node.link(port).counters(now), node.read_queue(port, now));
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

/// Fetches the counters of a node that will soon be read.
#[inline]
fn prefetch_after<'w>(engine: &impl Engine<'w>, first_port: &[usize], id: u32) {
    let later = id + 2;
    if let Some(&[first, end]) = first_port.get(later as usize..later as usize + 2) {
        let node = engine.node(later);
        (0..(end - first) as u32).for_each(|port| node.link(port).prefetch_counters());
    }
}

fn watch(node: u32, port: u32, totals: Bin) -> WatchedPort {
    WatchedPort { node, port, track: Track::starting_from(totals), ingress: Vec::new() }
}

impl<'w> Sampler<'w> {
    pub fn new(world: &'w World, width: Span) -> Sampler<'w> {
        let mut first_port = vec![0];
        for node in &world.nodes {
            first_port.push(first_port[first_port.len() - 1] + node.ports.len());
        }
        let port_count = first_port[world.nodes.len()];
        let watched = every_port(world).filter(|_| port_count <= WATCH_ALL_UP_TO);
        let series = Series {
            width,
            bin_count: 0,
            tiers: vec![Track::default(); world.tier_count],
            ports: watched.map(|(node, port)| watch(node, port, Bin::default())).collect(),
            delivered: vec![Vec::new(); world.traffic_count],
            held: Default::default(),
        };
        Sampler {
            world,
            series,
            peaks: every_port(world)
                .map(|(node, port)| Peaks { tier: world.port(node, port).tier, ..Peaks::default() })
                .collect(),
            warmup: Vec::new(),
            first_port,
            leaders: Default::default(),
        }
    }

    pub fn end_bin(&mut self, engine: &mut impl Engine<'w>, now: Time) {
        for watched in &mut self.series.ports {
            let node = engine.node_mut(watched.node);
            let peaks = &mut self.peaks[self.first_port[watched.node as usize] + watched.port as usize];
            watched.track.push(read(node, watched.port, now, peaks));
            watched.ingress.push(node.read_ingress(watched.port, now));
        }
        let mut tiers = vec![Bin::default(); self.world.tier_count];
        let mut delivered = vec![0; self.world.traffic_count];
        // The deepest queue and the busiest sender of pauses, each with its score.
        let mut worst: [(u64, Option<WatchedPort>); 2] = Default::default();
        for (id, first) in (0..).zip(self.first_port.windows(2)) {
            prefetch_after(engine, &self.first_port, id);
            let node = engine.node_mut(id);
            let mut held = 0;
            for (port, peaks) in (0..).zip(&mut self.peaks[first[0]..first[1]]) {
                let totals = read(node, port, now, peaks);
                tiers[usize::from(peaks.tier)].absorb(&totals);
                held += totals.paused;
                let pauses = totals.pauses_sent - std::mem::replace(&mut peaks.pauses_before, totals.pauses_sent);
                for (worst, score) in worst.iter_mut().zip([std::mem::take(&mut peaks.in_bin).into(), pauses]) {
                    if score > worst.0 {
                        *worst = (score, Some(watch(id, port, totals)));
                    }
                }
            }
            if held > 0 {
                let totals = self.series.held.entry(group_of(self.world, id)).or_default();
                totals.resize(self.series.bin_count + 1, 0);
                totals[self.series.bin_count] += (held / 1000) as u64;
            }
            if let Node::Host(host) = node {
                host.delivered_by_traffic()
                    .iter()
                    .for_each(|&(traffic, bytes)| delivered[usize::from(traffic)] += bytes);
            }
        }
        let series = &mut self.series;
        series.tiers.iter_mut().zip(tiers).for_each(|(track, totals)| track.push(totals));
        series.delivered.iter_mut().zip(delivered).for_each(|(track, bytes)| track.push(bytes));
        series.bin_count += 1;
        if self.peaks.len() > WATCH_ALL_UP_TO {
            self.follow(worst);
        }
    }

    fn follow(&mut self, worst: [(u64, Option<WatchedPort>); 2]) {
        let ports = &mut self.series.ports;
        for (leaders, (score, new)) in self.leaders.iter_mut().zip(worst) {
            let Some(new) = new else { continue };
            leaders.offer(score, new.node, new.port);
            if ports.iter().all(|old| (old.node, old.port) != (new.node, new.port)) {
                ports.push(new);
            }
        }
        ports.retain(|port| self.leaders.iter().any(|leaders| leaders.has(port)));
    }

    pub fn end_warmup(&mut self, engine: &mut impl Engine<'w>, now: Time) {
        for ((id, port), peaks) in every_port(self.world).zip(&mut self.peaks) {
            let node = engine.node_mut(id);
            let wire_bytes = read(node, port, now, peaks).wire_bytes;
            peaks.measured = 0;
            self.warmup.push((wire_bytes, node.read_queue(port, now).byte_picos));
        }
    }

    /// For each node, the totals of each of its ports.
    pub fn totals(&self, engine: &mut impl Engine<'w>, now: Time) -> Vec<Vec<PortTotals>> {
        let of_node = |(id, first): (u32, &[usize])| {
            let node = engine.node_mut(id);
            let of_port = |(port, index): (u32, usize)| {
                let (link, queue) = (node.link(port).counters(now), node.read_queue(port, now));
                let (wire_bytes, byte_picos) = self.warmup.get(index).copied().unwrap_or_default();
                PortTotals {
                    link,
                    marks: queue.marks,
                    drops: node.link(port).drops().to_vec(),
                    holds: node.link(port).holds(now),
                    watchdog_trips: node.link(port).trips().0,
                    trips: node.link(port).trips().1.to_vec(),
                    peak_headroom: queue.peak_headroom,
                    wire_bytes_measured: link.wire_bytes - wire_bytes,
                    peak_queue: self.peaks[index].measured,
                    queue_byte_picos: queue.byte_picos - byte_picos,
                }
            };
            (0..).zip(first[0]..first[1]).map(of_port).collect()
        };
        (0..).zip(self.first_port.windows(2)).map(of_node).collect()
    }
}

fn group_of(world: &World, node: u32) -> PortGroup {
    let is_host = |node: u32| (node as usize) < world.host_count();
    let peer = world.port(node, 0).peer;
    let of_hosts = is_host(node) && !is_host(peer);
    PortGroup { node: if of_hosts { peer } else { node }, of_hosts }
}

fn every_port(world: &World) -> impl Iterator<Item = (u32, u32)> + '_ {
    (0..).zip(&world.nodes).flat_map(|(node, spec)| (0..spec.ports.len() as u32).map(move |port| (node, port)))
}
