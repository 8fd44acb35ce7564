//! Turns `[[traffic]]` into connections and host programs.

mod collectives;
mod connections;
pub mod files;
mod flow_program;
mod generated;
mod offered;
mod patterns;
mod triggers;

pub use connections::Connection;
pub(crate) use connections::{Class, Connector};
pub use generated::Item;
pub(crate) use generated::{Generated, RecordKeys, Site};

use std::sync::Arc;

use rdmasim_sim::lone::Transfer;
use rdmasim_sim::nic::Record;
use rdmasim_sim::random::mix;
use rdmasim_sim::setup::World;
use rdmasim_sim::transport::{MAX_MESSAGE, Operation};
use rdmasim_sim::units::{Span, Time};

use crate::fabric::Fabric;
use crate::finding::Finding;
use crate::scenario::Inputs;
use crate::scenario::keys::{OperationKind, Scenario, Traffic, Transport};
use crate::{AtKey, InputError, Result};
use flow_program::FlowProgram;
use offered::Offered;
use patterns::{Installer, Maker};
use triggers::{Ties, WORD_BYTES};

pub(crate) const MAX_FLOWS: usize = 10_000_000;
const MAX_TRAFFIC_TABLES: usize = 4096;
/// Keeps the packets outstanding on a connection well within its 32-bit sequence numbers.
const MAX_OUTSTANDING_BYTES: u64 = 256 << 30;

/// A flow as a pattern or a file gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    pub source: u32,
    pub destination: u32,
    /// `None` for a stream.
    pub bytes: Option<u64>,
    pub start: Time,
    pub priority: Option<u8>,
    pub udp_port: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub demand: Demand,
    pub connection: Connection,
    pub traffic: u16,
    /// Its traffic's, unless it fell back to another.
    pub transport: Transport,
    /// See [`Generated::kinds`].
    pub kind: u8,
}

/// What all flows of one `[[traffic]]` share.
#[derive(Clone)]
pub struct TrafficPlan {
    pub name: String,
    pub transport: Transport,
    /// Whether its flows are a sample of a load that goes on, and not a fixed set.
    pub sampled: bool,
    pub operation: Operation,
    pub message: u32,
    pub depth: u32,
    /// If its programs make it up as they run. The three fields above then say nothing.
    pub generated: Option<Arc<dyn Generated>>,
}

impl TrafficPlan {
    pub(crate) fn transfer(&self, bytes: u64) -> Transfer {
        Transfer { operation: self.operation, bytes, message: self.message, depth: self.depth }
    }
}

#[derive(Default)]
pub struct Workload {
    /// The enabled ones.
    pub traffic: Vec<TrafficPlan>,
    /// Traffic by traffic. Generated traffic has a stream here for each of its connections, until a run puts its items
    /// in their place. Before that, a flow's index is the key of its record.
    pub flows: Vec<Flow>,
    /// What the patterns saw to be wrong.
    pub findings: Vec<Finding>,
    /// The flows that a trigger starts, in rising order.
    triggered: Vec<usize>,
}

/// What a pattern may consult.
struct Context<'a> {
    fabric: &'a Fabric,
    world: &'a World,
    inputs: &'a mut Inputs,
    duration: Option<Time>,
    /// Whether something will end the run, so that traffic need not end.
    may_stream: bool,
    /// Follows the scenario's seed and the traffic's name, so that other traffic can change without moving this one.
    seed: u64,
    /// How many more flows the limit allows.
    room: usize,
    offered: Offered,
    /// The pattern's [`TrafficPlan::sampled`].
    sampled: bool,
    /// For each flow that the pattern lists, or empty if none waits for another.
    ties: Vec<Ties>,
    findings: Vec<Finding>,
}

impl Context<'_> {
    /// When arrivals stop: never, only if something else ends the run.
    fn arrivals_end(&self, keys: &Traffic) -> Result<Time> {
        let until = keys.until.map(|until| Time(until.0)).into_iter().chain(self.duration).min();
        match until.or(self.may_stream.then_some(Time::NEVER)) {
            None => Err(endless_arrivals()),
            Some(until) if until.0 <= keys.start().0 => Err(InputError::new("arrivals would stop before they start")
                .fix("make `until` and `duration` later than `start`")
                .key("start")),
            Some(until) => Ok(until),
        }
    }
}

fn endless_arrivals() -> InputError {
    InputError::new("these arrivals never stop").fix("add until = \"1ms\", or give the scenario a `duration`")
}

fn too_many_flows(count: f64) -> InputError {
    InputError::new(format!("this makes about {count:.0} flows, and the limit is {MAX_FLOWS} in all"))
        .fix("shorten the time, lower the load, or use larger flows")
}

impl Workload {
    /// Fills in the traffic's defaults as it goes. Streams need a `duration`, unless something else `ends_the_run`.
    pub fn build(
        scenario: &mut Scenario,
        inputs: &mut Inputs,
        connector: &mut Connector,
        ends_the_run: bool,
    ) -> Result<Workload> {
        let (seed, duration) = (scenario.seed().0, scenario.duration.map(|duration| Time(duration.0)));
        let mut workload = Workload::default();
        if scenario.traffic.as_ref().is_some_and(|tables| tables.len() > MAX_TRAFFIC_TABLES) {
            return Err(InputError::new(format!("there are over {MAX_TRAFFIC_TABLES} [[traffic]] tables"))
                .fix("use a file of flows"));
        }
        for (index, keys) in scenario.traffic.iter_mut().flatten().enumerate() {
            keys.fill_defaults();
            let name = keys.name.clone().map(|name| name.0).unwrap_or_default();
            let seed = mix([seed].into_iter().chain(name.bytes().map(u64::from)));
            let (fabric, world) = (connector.fabric, connector.world);
            let (may_stream, room) =
                (ends_the_run || duration.is_some(), MAX_FLOWS.saturating_sub(workload.flows.len()));
            let (offered, sampled, ties, findings) = Default::default();
            let mut context =
                Context { fabric, world, inputs, duration, may_stream, seed, room, offered, sampled, ties, findings };
            let added = patterns::maker(keys).and_then(|maker| match maker {
                Maker::Listed(list) => {
                    let demands = list(keys, &mut context)?;
                    if demands.len() > room {
                        return Err(too_many_flows(demands.len() as f64));
                    }
                    workload.add(name.clone(), keys, demands, &context, connector)
                }
                Maker::Generated(install) => workload.install(name.clone(), keys, install, &mut context, connector),
            });
            added.at(format_args!("traffic.{index}"))?;
            let findings = context.overload(&name).into_iter().chain(context.findings);
            workload.findings.extend(findings.filter(|_| keys.enabled().0));
        }
        Ok(workload)
    }

    fn install(
        &mut self,
        name: String,
        keys: &mut Traffic,
        install: Installer,
        context: &mut Context,
        connector: &mut Connector,
    ) -> Result<()> {
        let mut scratch = (!keys.enabled().0).then(|| connector.scratch());
        let mut site = Site {
            transport: keys.transport.unwrap_or(connector.fabric.layers.transports.used[0]),
            connector: scratch.as_mut().unwrap_or(connector),
            traffic: self.traffic.len() as u16,
            streams: Vec::new(),
            findings: Vec::new(),
        };
        context.may_stream |= !keys.enabled().0;
        let generated = Some(install(keys, context, &mut site)?.into());
        if keys.enabled().0 {
            let Site { transport, streams, findings, .. } = site;
            let (operation, message, depth, sampled) = (Operation::Write, MAX_MESSAGE, 1, context.sampled);
            self.traffic.push(TrafficPlan { name, transport, sampled, operation, message, depth, generated });
            self.flows.extend(streams);
            self.findings.extend(findings);
        }
        Ok(())
    }

    fn add(
        &mut self,
        name: String,
        keys: &mut Traffic,
        demands: Vec<Demand>,
        &Context { may_stream, sampled, ref ties, .. }: &Context,
        connector: &mut Connector,
    ) -> Result<()> {
        let operation = match keys.operation.get_or_insert(OperationKind::Write) {
            OperationKind::Write => Operation::Write,
            OperationKind::Read => Operation::Read,
            OperationKind::Send => Operation::Send,
        };
        let message = keys.message.map_or(MAX_MESSAGE, |bytes| bytes.0 as u32);
        let depth = keys.depth.map_or(if keys.message.is_some() { 128 } else { 2 }, |depth| depth.0 as u32);
        if keys.depth.is_some() && keys.message.is_none() {
            return Err(InputError::new("`depth` counts messages, and this flow is not cut into any")
                .fix("add message = \"64KiB\"")
                .key("depth"));
        }
        if u64::from(message) * u64::from(depth) > MAX_OUTSTANDING_BYTES {
            return Err(InputError::new("over 256 GiB would be outstanding on each flow")
                .fix("lower `depth` or `message`")
                .key("depth"));
        }
        if operation == Operation::Read && !ties.is_empty() {
            return Err(InputError::new("a trigger starts a flow at its sender, and a read starts at its receiver")
                .fix("use `write` or `send`")
                .key("operation"));
        }
        if !keys.enabled().0 {
            return Ok(());
        }
        if !may_stream && demands.iter().any(|demand| demand.bytes.is_none()) {
            return Err(InputError::new(
                "with no `size` these flows stream for ever, and the scenario has no `duration`",
            )
            .fix("give the flows a size, or put duration = \"10ms\" at the top of the file"));
        }
        let (traffic, first) = (self.traffic.len() as u16, self.flows.len());
        let transport = keys.transport.unwrap_or(connector.fabric.layers.transports.used[0]);
        let plan = TrafficPlan { name, transport, sampled, operation, message, depth, generated: None };
        let issuer_of = |demand: &Demand| if operation == Operation::Read { demand.destination } else { demand.source };
        self.flows.reserve_exact(demands.len());
        for (nth, demand) in demands.into_iter().enumerate() {
            let issuer = issuer_of(&demand);
            let class = Class::of(keys, traffic, transport, issuer, demand.priority, connector)?;
            let connection = connector.connect(
                [issuer, demand.source ^ demand.destination ^ issuer],
                class,
                demand.udp_port,
                [true, ties.get(nth).is_some_and(|ties| ties.when_received.is_some())],
            )?;
            self.flows.push(Flow { demand, connection, traffic, transport, kind: 0 });
        }
        let flows = &self.flows[first..];
        let mut order = Vec::from_iter(0..flows.len());
        order.sort_by_key(|&nth| (issuer_of(&flows[nth].demand), flows[nth].demand.start));
        let by_host =
            || order.chunk_by(|&one, &other| issuer_of(&flows[one].demand) == issuer_of(&flows[other].demand));
        let mut places = vec![0; flows.len()];
        by_host().flat_map(|own| own.iter().enumerate()).for_each(|(place, nth)| places[*nth] = place);
        let class_at = |host, connector: &mut Connector| Class::of(keys, traffic, transport, host, None, connector);
        let (mut relays, words) = triggers::relays(flows, ties, &places, connector, class_at)?;
        for own in by_host() {
            let (host, numbered) =
                (issuer_of(&flows[own[0]].demand), own.iter().map(|&nth| ((first + nth) as u32, &flows[nth])));
            let (ties, relay) = (own.iter().filter_map(|nth| ties.get(*nth).copied()), relays.remove(&host));
            connector.install(host, Box::new(FlowProgram::new(&plan, numbered, ties, relay.unwrap_or_default())));
        }
        for (host, relay) in relays {
            connector.install(host, Box::new(FlowProgram::new(&plan, [].into_iter(), [].into_iter(), relay)));
        }
        self.triggered.extend((first..).zip(ties).filter(|flow| flow.1.waits_for.is_some()).map(|flow| flow.0));
        if words > 0 {
            let message = format!(
                "Traffic {} has triggers that start flows on other hosts, which {words} message(s) of {WORD_BYTES} B tell. \
                 Those flows start a trip through the fabric later than in htsim.",
                plan.name
            );
            self.findings.push(Finding::info("trigger-crosses-hosts", message));
        }
        self.traffic.push(plan);
        Ok(())
    }

    /// Gives each triggered flow the time at which it started, or `end` if it never did.
    pub(crate) fn take_starts(&mut self, records: &[Record], end: Time) {
        self.triggered.iter().for_each(|id| self.flows[*id].demand.start = end);
        for record in records.iter().filter(|record| self.triggered.binary_search(&(record.key as usize)).is_ok()) {
            self.flows[record.key as usize].demand.start = record.start;
        }
    }

    /// A time that the run will surely reach, unless it is cut short: the last start, or what the busiest host takes.
    pub(crate) fn shortest_run(&self, world: &World) -> Span {
        let mut bytes = vec![[0_u64; 2]; world.host_count()];
        let listed = self.flows.iter().filter(|flow| !self.is_generated(flow));
        for Demand { source, destination, bytes: size, .. } in listed.map(|flow| flow.demand) {
            for (host, direction) in [(source, 0), (destination, 1)] {
                let total = &mut bytes[host as usize][direction];
                *total = total.saturating_add(size.unwrap_or(u64::MAX));
            }
        }
        let busy =
            (0..).zip(bytes).map(|(host, [sent, received])| host_rate(world, host).time_to_send(sent.max(received)));
        let generated = self.traffic.iter().filter_map(|plan| plan.generated.as_ref());
        busy.chain(generated.map(|generated| generated.shortest_run().unwrap_or(Span(u64::MAX))))
            .chain(self.flows.iter().map(|flow| Span(flow.demand.start.0)))
            .max()
            .unwrap_or_default()
    }

    pub(crate) fn fell_back(&self, flow: &Flow) -> bool {
        flow.transport != self.traffic[usize::from(flow.traffic)].transport
    }

    fn flows_of(&self, traffic: u16) -> impl Iterator<Item = Demand> {
        let [first, end] = [traffic, traffic + 1].map(|bound| self.flows.partition_point(|flow| flow.traffic < bound));
        self.flows[first..end].iter().map(|flow| flow.demand)
    }

    /// In bytes; infinite if any of it streams.
    pub fn payload(&self) -> f64 {
        let listed = |traffic| self.flows_of(traffic).map(|flow| flow.bytes.map_or(f64::INFINITY, |b| b as f64)).sum();
        let own = |plan: &TrafficPlan| plan.generated.as_ref()?.payload();
        (0..).zip(&self.traffic).map(|(traffic, plan)| own(plan).unwrap_or_else(|| listed(traffic))).sum()
    }

    pub(crate) fn is_generated(&self, flow: &Flow) -> bool {
        self.traffic[usize::from(flow.traffic)].generated.is_some()
    }
}

/// All of a host's ports together.
pub(crate) fn host_rate(world: &World, host: u32) -> rdmasim_sim::units::Rate {
    rdmasim_sim::units::Rate(world.nodes[host as usize].ports.iter().map(|port| port.rate.0).sum::<u64>().max(1))
}
