//! Flows whose controllers are recovering by the clock, with no news of congestion. They go on doing so in a jump.

use std::collections::BTreeMap;

use super::watched::WatchedFlow;
use super::window::Window;
use crate::congestion::{CongestionControl, Controller};
use crate::engine::Engine;
use crate::lone::{Transfer, completion_time};
use crate::probes::every_port;
use crate::run::host_mut;
use crate::setup::World;
use crate::transport::{MAX_MESSAGE, Operation};
use crate::units::{Span, Time};

/// Controllers are told of their bytes this often, which is many times in each of their periods.
const STEP: Span = Span::from_micros(20);
/// A flow that gets this share of its controller's rate is held back by nothing else.
const AT_ITS_RATE: f64 = 0.9;
/// A jump ends when rising flows would take a port to this share of its rate.
const NEARLY_FULL: f64 = 0.98;
/// It also ends when a flow has gained this share of its greatest rate, in case its host cannot keep up.
const MOST_RISE: f64 = 0.5;

/// Rates are in wire bytes a picosecond.
#[derive(Clone)]
struct Ramp<'w> {
    /// Its place among the window's flows.
    flow: usize,
    traffic: usize,
    sender: u32,
    controller: Controller<'w>,
    in_window: f64,
    /// The most that it could send. That is `in_window`, unless its controller is what holds it back.
    ceiling: f64,
    rate: f64,
    is_recovered: bool,
    /// The wire bytes and the payload of a full packet.
    packet: (f64, f64),
    /// The wire bytes that it has sent beyond the rate of the window, and the packets of those that have been counted.
    extra: f64,
    counted: u64,
}

impl Ramp<'_> {
    fn is_rising(&self) -> bool {
        self.ceiling > self.in_window
    }

    /// Sends until `time`, which is a step on.
    fn step(&mut self, time: Time) {
        self.extra += (self.rate - self.in_window) * STEP.0 as f64;
        if !self.is_recovered {
            self.controller.on_sent(time, (self.rate * STEP.0 as f64) as u32);
            let allowed = self.controller.recovering_rate(time).map(|bits| bits / 8e12);
            self.is_recovered = allowed.is_none();
            self.rate = allowed.unwrap_or(self.ceiling).clamp(self.in_window, self.ceiling);
        }
    }
}

#[derive(Clone)]
pub(super) struct Ramps<'w> {
    ramps: Vec<Ramp<'w>>,
    /// On the packet clock.
    start: Time,
    /// How far into the jump they have come.
    elapsed: Span,
}

/// The payload a picosecond that a long flow gets alone on its path, under its cap.
fn lone_rate(world: &World, issuer: u32) -> f64 {
    const BYTES: u64 = 256 << 20;
    let transfer = Transfer { operation: Operation::Write, bytes: BYTES, message: MAX_MESSAGE, depth: 1 };
    BYTES as f64 / completion_time(world, issuer, transfer).0 as f64
}

impl<'w> Ramps<'w> {
    pub fn find(engine: &mut impl Engine<'w>, world: &World, window: &Window) -> Ramps<'w> {
        let now = window.watch().now;
        let ramp = |(nth, flow): (usize, &WatchedFlow)| {
            let at_start = flow.recovering_rate.filter(|_| flow.cnps_since(engine, world) == 0)? / 8e12;
            let host = host_mut(engine, world.endpoints[flow.sender as usize].host);
            let controller = host.controller(flow.sender)?.clone();
            let profile = world.connection(flow.sender);
            let rules = &profile.reliability;
            let payload = f64::from(rules.mtu);
            let wire = payload + f64::from(rules.framing.header + rules.framing.gap);
            let in_window = window.mean(|batch| batch.flows[nth]) * wire / payload;
            let alone = || lone_rate(world, flow.sender) * wire / payload;
            let ceiling = if in_window >= AT_ITS_RATE * at_start { alone().max(in_window) } else { in_window };
            Some(Ramp {
                flow: nth,
                traffic: profile.traffic.into(),
                sender: flow.sender,
                controller,
                in_window,
                ceiling: if at_start < ceiling { ceiling } else { in_window },
                rate: in_window,
                is_recovered: false,
                packet: (wire, payload),
                extra: 0.0,
                counted: 0,
            })
        };
        Ramps { ramps: window.flows.iter().enumerate().filter_map(ramp).collect(), start: now, elapsed: Span::ZERO }
    }

    pub fn none(start: Time) -> Ramps<'w> {
        Ramps { ramps: Vec::new(), start, elapsed: Span::ZERO }
    }

    pub fn any_rises(&self) -> bool {
        self.ramps.iter().any(Ramp::is_rising)
    }

    fn rising(&self, flow: usize) -> Option<&Ramp<'w>> {
        let place = self.ramps.binary_search_by_key(&flow, |ramp| ramp.flow).ok()?;
        Some(&self.ramps[place]).filter(|ramp| ramp.is_rising())
    }

    pub fn is_rising(&self, flow: usize) -> bool {
        self.rising(flow).is_some()
    }

    pub fn rising_flows(&self, traffic: usize) -> impl Iterator<Item = usize> {
        self.ramps.iter().filter(move |ramp| ramp.traffic == traffic && ramp.is_rising()).map(|ramp| ramp.flow)
    }

    /// The most payload a picosecond that a flow of the window may come to send, if it is rising.
    pub fn ceiling(&self, flow: usize) -> Option<f64> {
        self.rising(flow).map(|ramp| ramp.ceiling * ramp.packet.1 / ramp.packet.0)
    }

    /// The payload a picosecond that they now send beyond what they did in the window.
    pub fn gain(&self) -> f64 {
        self.ramps.iter().map(|ramp| (ramp.rate - ramp.in_window) * ramp.packet.1 / ramp.packet.0).sum()
    }

    fn advance(&mut self, until: Span) {
        while self.elapsed + STEP <= until && self.ramps.iter().any(|ramp| !ramp.is_recovered) {
            self.elapsed += STEP;
            self.ramps.iter_mut().for_each(|ramp| ramp.step(self.start + self.elapsed));
        }
        if self.elapsed + STEP <= until {
            let rest = until.0 - std::mem::replace(&mut self.elapsed, until).0;
            self.ramps.iter_mut().for_each(|ramp| ramp.extra += (ramp.rate - ramp.in_window) * rest as f64);
        }
    }

    /// How long they can rise, up to `most`, before packets must find out what happens.
    pub fn room(&self, world: &World, window: &Window, most: Span) -> Span {
        let mut trial = self.clone();
        trial.ramps.retain(Ramp::is_rising);
        let mut crossing = BTreeMap::<(u32, u32), Vec<usize>>::new();
        for (nth, ramp) in trial.ramps.iter().enumerate() {
            world.path(ramp.sender).for_each(|hop| crossing.entry(hop).or_default().push(nth));
        }
        // For each port that a rising flow crosses: the wire bytes a picosecond that it has to spare, and those flows.
        let spare = Vec::from_iter(every_port(world).enumerate().filter_map(|(nth, hop)| {
            let flows = crossing.remove(&hop)?;
            let share = NEARLY_FULL - window.mean(|batch| batch.busy[nth]);
            Some((share * world.port(hop.0, hop.1).rate.0 as f64 / 8e12, flows))
        }));
        while trial.elapsed < most && trial.ramps.iter().any(|ramp| !ramp.is_recovered && ramp.rate < ramp.ceiling) {
            let reached = trial.elapsed;
            trial.advance(reached + STEP * 10);
            let gain = |flow: &usize| trial.ramps[*flow].rate - trial.ramps[*flow].in_window;
            let is_full = spare.iter().any(|(spare, flows)| flows.iter().map(gain).sum::<f64>() > *spare);
            if is_full || trial.ramps.iter().any(|ramp| ramp.rate - ramp.in_window > MOST_RISE * ramp.ceiling) {
                return reached;
            }
        }
        most
    }

    /// Counts what they send beyond the window's rates, up to this time of the jump.
    pub fn count(&mut self, engine: &mut impl Engine<'w>, world: &World, until: Span) {
        self.advance(until);
        for ramp in &mut self.ramps {
            let (wire, payload) = ramp.packet;
            let packets = (ramp.extra / wire) as u64 - ramp.counted;
            ramp.counted += packets;
            let end = world.endpoints[ramp.sender as usize];
            host_mut(engine, end.peer_host).add_delivered(end.peer, (packets * payload as u64) as i64);
            for (node, port) in world.path(ramp.sender) {
                engine.node_mut(node).link_mut(port).add_data(packets, wire as u64);
            }
        }
    }

    /// Gives each connection its controller as it is at the end of a jump of this length.
    pub fn land(self, engine: &mut impl Engine<'w>, world: &World, length: Span) {
        for Ramp { sender, mut controller, .. } in self.ramps {
            controller.rewind(self.start + length, length);
            let host = host_mut(engine, world.endpoints[sender as usize].host);
            *host.controller(sender).expect("a jump closes no connection") = controller;
        }
    }
}
