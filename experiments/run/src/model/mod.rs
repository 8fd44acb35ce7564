//! A scenario made ready to simulate, and checked.

pub mod check;
mod estimate;
mod fluid;
mod memory;
pub(crate) mod reopen;
mod settling;
mod skipping;
#[cfg(test)]
mod tests;

pub use estimate::Estimate;
pub(crate) use skipping::StatedErrors;

use std::path::{Path, PathBuf};

use rdmasim_fabric::Fabric;
use rdmasim_input::finding::Finding;
use rdmasim_input::{InputError, Result};
use rdmasim_scenario::keys::Scenario;
use rdmasim_scenario::values::Text;
use rdmasim_scenario::{Inputs, Source};
use rdmasim_sim::setup::{Limits, World};
use rdmasim_sim::units::{Span, Time};
use rdmasim_sim::{Load, Progress, Setup};
use rdmasim_workload::{Connection, Connector, FIRST_ARRIVALS, Flow, TrafficId, TrafficPlan, Workload};

/// All that is known of a scenario before it runs, apart from the engine's own copy of it.
pub struct Resolved {
    /// With every default filled in, and a record of which values are the user's.
    pub scenario: Scenario,
    pub inputs: Inputs,
    pub fabric: Fabric,
    pub workload: Workload,
    /// Worst first.
    pub findings: Vec<Finding>,
    path: Option<PathBuf>,
}

pub struct Model {
    pub resolved: Resolved,
    pub world: World,
    load: Load,
    /// Makes `auto` skip time as it would in a large run, even if this one is too small for that to be worth its error.
    pub skips_however_small: bool,
    /// Nothing is skipped before this.
    pub(crate) packets_until: Time,
    /// Whether a run with faults is set beside one without. If not, its blast radius is empty.
    pub measures_harm: bool,
    /// What it was built from, for the runs that its result calls for.
    pub(crate) source: Source,
}

/// A scenario's fabric, before any traffic is placed on it.
pub struct Prepared {
    pub scenario: Scenario,
    pub inputs: Inputs,
    pub fabric: Fabric,
    pub world: World,
}

impl Prepared {
    /// Refuses a fabric that cannot be simulated. An error has yet to be placed by [`Source::locate`].
    pub fn new(source: &Source) -> Result<Prepared> {
        let prepared = Prepared::unchecked(source)?;
        prepared.fabric.layers.refuse_unserved_hosts()?;
        check::refuse_to_simulate(&check::obstacles(&prepared.fabric, &prepared.world)).map(|()| prepared)
    }

    fn unchecked(source: &Source) -> Result<Prepared> {
        let mut scenario = source.scenario()?;
        let mut inputs = source.inputs();
        scenario.close_choices(source);
        scenario.fill_defaults();
        scenario.name.get_or_insert_with(|| Text(source.stem()));
        scenario.name_entries()?;
        if scenario.duration.is_some_and(|duration| duration.0 <= scenario.warmup().0) {
            let error = InputError::new("the warm-up takes the whole run");
            return Err(error.fix("make `duration` longer than `warmup`").key("warmup"));
        }
        let (fabric, world, scenario) = Fabric::build(&scenario, source, &mut inputs)?;
        Ok(Prepared { scenario, inputs, fabric, world })
    }
}

impl Resolved {
    pub fn name(&self) -> &str {
        self.scenario.name.as_ref().map_or("", |name| &name.0)
    }

    pub fn warmup(&self) -> Time {
        Time(self.scenario.warmup().0)
    }

    /// Its listed flows and its connections, with the number of its arrivals that is to be expected if they are many.
    pub fn flow_count(&self) -> u64 {
        let of_traffic = |(traffic, plan): (TrafficId, &TrafficPlan)| {
            let listed = self.workload.flows_of(traffic).len();
            let load = plan.load.as_ref().filter(|_| plan.generated.is_none() && listed == FIRST_ARRIVALS);
            load.map_or(listed as u64, |load| {
                (load.per_second * load.seconds(self.duration().unwrap_or(Time::NEVER))) as u64
            })
        };
        self.workload.plans().map(of_traffic).sum()
    }

    pub fn most_packet_time(&self) -> Option<Time> {
        self.scenario.most_packet_time.map(|time| Time(time.0))
    }

    pub fn duration(&self) -> Option<Time> {
        self.scenario.duration.map(|duration| Time(duration.0))
    }

    /// The engine's numbers for a connection's two ends, the issuing one first.
    pub fn endpoints(&self, connection: Connection) -> [u32; 2] {
        self.workload.endpoints(connection)
    }

    /// The endpoint from which a flow's payload leaves.
    pub fn sender_of(&self, flow: &Flow) -> u32 {
        self.endpoints(flow.connection)[usize::from(flow.issuer() != flow.demand.source)]
    }

    /// What the busiest link takes to carry its long flows, if their paths are known beforehand.
    fn busiest_link(&self, world: &World) -> Span {
        const LONG_FLOW_BYTES: u64 = 100_000;
        if !world.has_fixed_paths()
            || world.connection_profiles.iter().any(|profile| profile.sprays() || profile.is_datagram())
        {
            return Span::ZERO;
        }
        let mut loads: Vec<Vec<u64>> = world.nodes.iter().map(|node| vec![0; node.ports.len()]).collect();
        for flow in self.workload.flows.iter().filter(|flow| !self.workload.is_generated(flow)) {
            let Some(bytes) = flow.demand.bytes.filter(|bytes| *bytes >= LONG_FLOW_BYTES) else { continue };
            for (node, port) in world.path(self.sender_of(flow)) {
                let load = &mut loads[node as usize][port as usize];
                *load = load.saturating_add(bytes);
            }
        }
        let ports = world.nodes.iter().flat_map(|node| &node.ports).zip(loads.into_iter().flatten());
        ports.map(|(port, bytes)| port.rate.time_to_send(bytes)).max().unwrap_or_default()
    }

    /// Tells how far a run has come, by its time limit or by its bytes, whichever is nearer its end.
    pub fn share_done(&self) -> impl Fn(Progress) -> f64 + use<> {
        let bytes = self.workload.payload();
        let loads = self.workload.traffic.iter().filter_map(|plan| Some(plan.load.as_ref()?.during.end));
        let limit = self.duration().or(loads.max()).map_or(f64::INFINITY, |end| end.0 as f64);
        move |at| (at.delivered_bytes as f64 / bytes).max(at.now.0 as f64 / limit).min(1.0)
    }

    /// Every file that was read.
    pub fn input_paths(&self) -> impl Iterator<Item = &Path> {
        self.path.as_deref().into_iter().chain(self.inputs.paths())
    }
}

impl Model {
    /// For reading a scenario: one with no traffic is accepted, and so is one that cannot be simulated.
    pub fn build(source: &Source) -> Result<Model> {
        Model::assemble(source).map_err(|error| source.locate(error))
    }

    /// For running a scenario.
    pub fn with_traffic(source: &Source) -> Result<Model> {
        let model = Model::build(source)?;
        if model.resolved.workload.flows.is_empty() {
            let fix = match model.resolved.scenario.traffic.iter().flatten().next() {
                None => "add a [[traffic]] table; `rdmasim examples incast` prints one",
                Some(_) => "enable some traffic, or raise its `load` or `until`",
            };
            return Err(source.locate(InputError::new("this scenario has no flow to run").fix(fix)));
        }
        model.resolved.fabric.layers.refuse_unserved_hosts().map_err(|error| source.locate(error))?;
        check::refuse_to_simulate(&model.resolved.findings).map_err(|error| source.locate(error))?;
        memory::refuse_what_cannot_fit(&model).map_err(|error| source.locate(error))?;
        Ok(model)
    }

    fn assemble(source: &Source) -> Result<Model> {
        let Prepared { mut scenario, mut inputs, mut fabric, mut world } = Prepared::unchecked(source)?;
        let mut connector = Connector::new(&fabric, &world);
        let mut workload = Workload::build(&mut scenario, &mut inputs, &mut connector, false)?;
        let deployment = connector.finish();
        (world.endpoints, world.connection_profiles) = (deployment.endpoints, deployment.profiles);
        world.traffic_count = workload.traffic.len();
        let findings = std::mem::take(&mut fabric.findings);
        let path = source.path().map(Path::to_owned);
        workload.first_endpoints = deployment.first_endpoints;
        let mut resolved = Resolved { scenario, inputs, fabric, workload, findings, path };
        resolved.findings.extend(check::findings(&resolved, &world));
        resolved.findings.extend(resolved.fabric.layers.idle_receive_cost(&resolved.scenario));
        resolved.findings.append(&mut resolved.workload.findings);
        resolved.findings.extend(source.migration.clone());
        let load = deployment.load;
        let mut model = Model {
            resolved,
            world,
            load,
            skips_however_small: false,
            packets_until: Time::ZERO,
            measures_harm: true,
            source: source.clone(),
        };
        model.resolved.findings.extend(model.idle_fluid_step());
        model.resolved.findings.sort_by_key(|finding| finding.severity);
        Ok(model)
    }

    /// The engine's input, for callers that drive it themselves.
    pub fn into_setup(mut self) -> (Resolved, Setup) {
        let skipping = self.skipping();
        let most_under_way = memory::most_under_way(&self);
        let Model { resolved, world, load, .. } = self;
        let shortest_run = resolved.workload.shortest_run(&world).max(resolved.busiest_link(&world));
        let time_limit = resolved.duration().into_iter().chain(resolved.most_packet_time()).min();
        let limits = Limits {
            duration: resolved.duration(),
            most_packet_time: resolved.most_packet_time(),
            follow_for: time_limit.map_or(Span::ZERO, |limit| resolved.workload.time_to_follow(limit, &world)),
            warmup: resolved.warmup(),
            shortest_run: resolved.most_packet_time().map_or(shortest_run, |most| shortest_run.min(Span(most.0))),
            most_under_way,
            skipping,
        };
        (resolved, Setup { world, load, limits })
    }
}
