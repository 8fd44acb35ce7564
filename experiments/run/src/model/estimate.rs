//! What a run will cost, by arithmetic. `docs/internals/performance.md` says how the costs were measured.

use std::collections::BTreeSet;

use rdmasim_input::quantity::{SIZE, TIME};
use rdmasim_sim::lone::completion_time;
use rdmasim_sim::setup::World;
use rdmasim_sim::units::{Span, Time};
use rdmasim_workload::{Flow, LastingLoad, TrafficId, TrafficPlan, host_rate};
use serde::Serialize;

use super::{Model, Resolved};

/// Seconds of one core, for a packet that crosses a link, for a message, for a flow that is kept, and for a port.
const HOP_TIME: f64 = 70e-9;
const MESSAGE_TIME: f64 = 1.5e-6;
const FLOW_TIME: f64 = 8e-6;
const PORT_TIME: f64 = 5e-6;
const START_TIME: f64 = 0.05;
/// The same for a task of a job's step, and for a step of a flow in a fluid.
const TASK_TIME: f64 = 0.7e-6;
const FLOW_STEP_TIME: f64 = 100e-9;
/// About half of a NIC's connections are at work together, within these bounds.
const FLOWS_OF_A_NIC: [f64; 2] = [3.0, 16.0];
/// Bytes of memory.
const START_MEMORY: f64 = 25e6;
const PORT_MEMORY: f64 = 3000.0;
const LISTED_FLOW_MEMORY: f64 = 900.0;
const TASK_MEMORY: f64 = 20.0;
const KEPT_SAMPLE_MEMORY: f64 = 700.0;
pub(super) const UNDER_WAY_MEMORY: f64 = 2500.0;
const MOST_SAMPLES_KEPT: f64 = 500_000.0;
/// Paths are measured on so many flows of each traffic.
const FLOWS_LOOKED_AT: usize = 1000;

/// What one run is likely to take. It is good to a factor of a few, since a machine and congestion both matter.
#[derive(Clone, Debug, Serialize)]
pub struct Estimate {
    /// On one core.
    pub cpu_s: f64,
    pub memory_mib: f64,
    /// The time that it takes with no short cut.
    pub cpu_s_in_packets: f64,
    /// Why it will take none, if that is known already.
    #[serde(skip)]
    reason_for_packets: Option<&'static str>,
    #[serde(skip)]
    is_fluid: bool,
}

/// What a run in packets has to do.
#[derive(Default)]
pub(super) struct Work {
    /// Packets times the links that they cross.
    pub hops: f64,
    messages: f64,
    /// The time for which flows send across spines, all together.
    crossing_seconds: f64,
    /// Of jobs' steps: all, and those of one step each.
    tasks: f64,
    tasks_at_once: f64,
    /// Of arrivals and requests.
    samples: f64,
    /// Flows that have a connection from the start.
    listed: f64,
    /// The flows and requests that wait at once.
    pub under_way: f64,
    /// Those that open loops would leave waiting by the end.
    backlog: f64,
    /// The flows that arrive with connections of their own, and those of them that wait at once.
    arrivals: f64,
    waiting_arrivals: f64,
    /// Of simulated time.
    pub seconds: f64,
    /// The share of that which `most_packet_time` allows in packets.
    allowed: f64,
}

/// The links that a packet of these flows crosses, with its share of the ACKs, and its payload.
fn packet_of(resolved: &Resolved, world: &World, flows: &[Flow]) -> (f64, f64) {
    let some = || flows.iter().step_by(flows.len().div_ceil(FLOWS_LOOKED_AT)).map(|flow| resolved.sender_of(flow));
    let links = some().map(|sender| world.path(sender).count()).sum::<usize>() as f64 / some().count() as f64;
    let profile = world.connection(resolved.sender_of(&flows[0]));
    let (acks, payload) = match profile.tcp() {
        Some(tcp) => (0.5, tcp.mss),
        None => (1.0 / f64::from(profile.reliability.ack_every), profile.reliability.mtu),
    };
    (links * (1.0 + acks), payload.into())
}

/// The share of these flows that cross more than one switch.
fn crossing_share(resolved: &Resolved, world: &World, flows: &[Flow]) -> f64 {
    let crosses = |flow: &&Flow| world.path(resolved.sender_of(flow)).nth(2).is_some();
    // An odd stride does not fall in with a job's layout.
    let some = || flows.iter().step_by(flows.len().div_ceil(FLOWS_LOOKED_AT) | 1);
    some().filter(crosses).count() as f64 / some().count() as f64
}

/// Bytes a second for each of these flows, if each host shares its links evenly among those that it has.
pub(super) fn even_rates(world: &World, flows: &[Flow], sender_of: impl Fn(&Flow) -> u32) -> Vec<f64> {
    let mut counts = vec![[0_u32; 2]; world.host_count()];
    for flow in flows {
        counts[flow.demand.source as usize][0] += 1;
        counts[flow.demand.destination as usize][1] += 1;
    }
    let rate = |flow: &Flow| {
        let share = |host: u32, way: usize| host_rate(world, host).0 as f64 / f64::from(counts[host as usize][way]);
        let cap = world.connection(sender_of(flow)).max_rate.map_or(f64::INFINITY, |cap| cap.0 as f64);
        share(flow.demand.source, 0).min(share(flow.demand.destination, 1)).min(cap) / 8.0
    };
    flows.iter().map(rate).collect()
}

impl Work {
    pub fn of(Model { resolved, world, .. }: &Model) -> Work {
        let workload = &resolved.workload;
        let mut work = Work::default();
        for (traffic, plan) in workload.plans().filter(|(traffic, _)| !workload.flows_of(*traffic).is_empty()) {
            let flows = workload.flows_of(traffic);
            let (bytes, messages) = match &plan.load {
                Some(load) => work.add_load(resolved, world, traffic, plan, load),
                None => work.add_flows(resolved, world, traffic, plan),
            };
            let (links, payload) = packet_of(resolved, world, flows);
            // The last packet of a message is half full, and has an ACK of its own.
            work.hops += links * (bytes / payload + 1.5 * messages);
            work.messages += messages;
            let rate = host_rate(world, flows[0].demand.source).0 as f64 / 8.0;
            let of_first = flows.iter().filter(|flow| flow.demand.source == flows[0].demand.source).count();
            let at_once = (of_first as f64 / 2.0).clamp(FLOWS_OF_A_NIC[0], FLOWS_OF_A_NIC[1]);
            work.crossing_seconds += crossing_share(resolved, world, flows) * at_once * bytes / rate;
            if let Some(generated) = &plan.generated {
                work.tasks += generated.task_count();
                work.tasks_at_once += generated.task_count() / generated.item_count().unwrap_or(1).max(1) as f64;
            }
            work.listed += flows.len() as f64;
        }
        work.allowed = resolved.most_packet_time().map_or(1.0, |most| (most.0 as f64 / 1e12 / work.seconds).min(1.0));
        work.under_way += work.backlog * work.allowed;
        work
    }

    /// Returns their bytes and their messages.
    fn add_flows(&mut self, resolved: &Resolved, world: &World, traffic: TrafficId, plan: &TrafficPlan) -> (f64, f64) {
        let flows = resolved.workload.flows_of(traffic);
        let end = resolved.duration().unwrap_or(Time::NEVER);
        let mut bytes = 0.0;
        let mut all_rates = 0.0;
        for (flow, rate) in flows.iter().zip(even_rates(world, flows, |flow| resolved.sender_of(flow))) {
            let most = rate * end.since(flow.demand.start).0 as f64 / 1e12;
            let own = flow.demand.bytes.map_or(most, |bytes| most.min(bytes as f64));
            bytes += own;
            all_rates += rate;
            if plan.generated.is_none() {
                self.seconds = self.seconds.max(flow.demand.start.min(end).0 as f64 / 1e12 + own / rate);
            }
        }
        if let Some(generated) = &plan.generated {
            bytes = generated.payload().map_or(bytes, |payload| payload.min(bytes));
            self.seconds = self.seconds.max(bytes / all_rates);
        }
        (bytes, (bytes / f64::from(plan.message)).max(flows.len() as f64))
    }

    fn add_load(
        &mut self,
        resolved: &Resolved,
        world: &World,
        traffic: TrafficId,
        plan: &TrafficPlan,
        load: &LastingLoad,
    ) -> (f64, f64) {
        let end = resolved.duration().unwrap_or(Time::NEVER);
        let flows = resolved.workload.flows_of(traffic);
        // A closed loop makes one request in each place for each round trip, in which its bytes cross once.
        let per_second = load.places.map_or(load.per_second, |places| {
            let crossing = |bytes| completion_time(world, resolved.sender_of(&flows[0]), plan.transfer(bytes));
            let round_trip = load.least_service + crossing((load.mean_bytes as u64).max(1));
            load.per_second.min(places as f64 * 1e12 / round_trip.0 as f64)
        });
        let count = per_second * load.seconds(end);
        // What is offered beyond the links of the senders, or of the receivers, waits.
        let rate_of = |end: fn(&Flow) -> u32| {
            let hosts = BTreeSet::from_iter(flows.iter().map(end));
            hosts.into_iter().map(|host| host_rate(world, host).0 as f64 / 8.0).sum::<f64>()
        };
        let [sent, received] = [rate_of(|flow| flow.demand.source), rate_of(|flow| flow.demand.destination)];
        // Requests carry payload either way.
        let carried = if plan.generated.is_some() { 2.0 } else { 1.0 } * sent.min(received);
        let backlog = (count - carried / load.mean_bytes * load.seconds(end)).max(0.0);
        match load.places {
            Some(places) => self.under_way += places as f64,
            None => self.backlog += backlog,
        }
        self.samples += count;
        if plan.generated.is_none() {
            self.arrivals += count;
            self.waiting_arrivals += backlog;
        }
        self.seconds = self.seconds.max(load.during.end.min(end).0 as f64 / 1e12);
        ((count - backlog) * load.mean_bytes, count * load.messages)
    }

    /// The hops of so long a part of the run, at its mean load.
    pub fn hops_in(&self, time: Span) -> f64 {
        self.hops * time.0 as f64 / 1e12 / self.seconds
    }

    /// The steps that the flows of a fluid take, all together.
    pub fn flow_steps(&self, step: Span) -> f64 {
        self.crossing_seconds * 1e12 / step.0 as f64
    }

    /// The most ephemeral connections that it has. A capture closes none.
    pub fn held_at_once(&self, world: &World) -> f64 {
        self.allowed * if world.tap.is_some() { self.arrivals } else { self.waiting_arrivals }
    }

    /// In bytes, if this share of the time runs in packets.
    pub fn memory(&self, world: &World, packet_share: f64) -> f64 {
        let ports = world.nodes.iter().map(|node| node.ports.len()).sum::<usize>() as f64;
        let samples = self.samples * packet_share.min(self.allowed);
        let kept = match world.tap {
            Some(_) => samples * (KEPT_SAMPLE_MEMORY + LISTED_FLOW_MEMORY),
            None => samples.min(MOST_SAMPLES_KEPT) * KEPT_SAMPLE_MEMORY,
        };
        let fixed = ports * PORT_MEMORY + self.listed * LISTED_FLOW_MEMORY + self.tasks_at_once * TASK_MEMORY;
        START_MEMORY + fixed + kept + self.under_way * UNDER_WAY_MEMORY
    }

    fn cpu_seconds(&self, world: &World, packet_share: f64) -> f64 {
        let ports = world.nodes.iter().map(|node| node.ports.len()).sum::<usize>() as f64;
        let packet_share = packet_share.min(self.allowed);
        let kept = self.listed + (self.samples * packet_share).min(MOST_SAMPLES_KEPT);
        let moving = self.hops * HOP_TIME + (self.messages + self.samples) * MESSAGE_TIME;
        // The harm of a fault is measured against a second run without it.
        let runs = if world.faults.changes.is_empty() { 1.0 } else { 1.7 };
        START_TIME + runs * (ports * PORT_TIME + kept * FLOW_TIME + self.tasks * TASK_TIME + moving * packet_share)
    }
}

impl Model {
    pub fn estimate(&mut self) -> Estimate {
        let work = Work::of(self);
        let is_job = self.resolved.workload.has_job();
        let reason_for_packets = if is_job { self.reason_against_fluid(&work) } else { self.reason_for_packets(&work) };
        let fluid_step = (is_job && reason_for_packets.is_none()).then(|| self.fluid_steps(&work)[0]);
        let share = if reason_for_packets.is_some() { 1.0 } else { self.likely_packet_share(&work) };
        let as_fluid = |step| work.cpu_seconds(&self.world, 0.0) + work.flow_steps(step) * FLOW_STEP_TIME;
        Estimate {
            cpu_s: fluid_step.map_or_else(|| work.cpu_seconds(&self.world, share), as_fluid),
            memory_mib: work.memory(&self.world, share) / f64::from(1 << 20),
            cpu_s_in_packets: work.cpu_seconds(&self.world, 1.0),
            reason_for_packets,
            is_fluid: fluid_step.is_some(),
        }
    }
}

/// To two figures at most, in the unit that a person would wait in.
fn roughly(seconds: f64) -> String {
    match seconds {
        ..1.0 => "under a second".into(),
        ..100.0 => format!("about {}", TIME.round(seconds.round() * 1e12)),
        ..6000.0 => format!("about {:.0} minutes", seconds / 60.0),
        ..200_000.0 => format!("about {:.0} hours", seconds / 3600.0),
        _ => format!("about {:.0} days", seconds / 86_400.0),
    }
}

impl Estimate {
    pub fn sentence(&self) -> String {
        /// A run that is shorter than this needs no reason for its length.
        const A_WAIT: f64 = 30.0;
        let memory = SIZE.round((self.memory_mib * f64::from(1 << 20) / 1e7).ceil() * 1e7);
        let cost = format!("A run takes {} of one core, and {memory} of memory", roughly(self.cpu_s));
        match self.reason_for_packets {
            Some(_) if self.cpu_s_in_packets < A_WAIT => format!("{cost}."),
            Some(reason) => format!("{cost}. It simulates every packet, because {reason}."),
            None if self.cpu_s_in_packets < 1.0 => format!("{cost}."),
            None if self.is_fluid => {
                format!(
                    "{cost}, as a fluid. Packets, which a failed audit can call for, would take {}.",
                    roughly(self.cpu_s_in_packets)
                )
            }
            None if self.cpu_s_in_packets < 2.0 * self.cpu_s => format!("{cost}."),
            None => format!("{cost}, or {} if it never becomes steady.", roughly(self.cpu_s_in_packets)),
        }
    }
}
