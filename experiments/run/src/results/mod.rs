//! What a run showed: per flow, per port, over time and in summary, and the folder that holds it.

mod baseline;
mod blast;
mod capture;
mod caveats;
mod chance;
mod fallback;
mod figures;
mod flows;
mod harm;
mod incident;
mod method;
mod ports;
mod recovery;
mod roots;
mod summary;
pub mod tables;
mod timeline;
mod uncounted;
mod uplinks;
mod verdict;
mod wire_limit;

pub use blast::{BlastRadius, longest_recovery};
pub use figures::Figures;
pub use method::{Fluid, Method, SkippedStretch};
pub use roots::{PauseRoot, PauseTree, RootCause};
pub use summary::{DropSite, FlowCounts, Outcome, Parts, Summary, TrafficSummary, WorstPort};
pub use timeline::{Line, Sample, Scope};
pub use uncounted::is_uncounted;
pub use uplinks::Uplinks;
pub use verdict::transport_caveats;

use rdmasim_fluid::Effort;
use rdmasim_sim::probes::EndpointTotals;
use rdmasim_sim::setup::World;
use rdmasim_sim::units::{Span, Time};
use rdmasim_sim::{Control, Observations, Progress};
use rdmasim_workload::outcome::{Outcomes, gbps};
use rdmasim_workload::{Audit, Flow, FluidRun, TrafficId};

use self::harm::Harm;
use crate::load::overload;
use crate::model::{Model, Resolved};

pub use crate::load::overload::Overload;
pub use rdmasim_scenario::RESULT_FORMAT as FORMAT;
pub use rdmasim_workload::outcome::{
    Account, Distribution, FlowResult, Interval, OwnTable, PortResult, Portion, Status, StepTimeline,
};

/// One finished simulation.
pub struct Run {
    pub resolved: Resolved,
    pub world: World,
    pub observations: Observations,
    /// In the order of the workload's flows.
    pub flows: Vec<FlowResult>,
    /// The connections of generated traffic, each as a stream.
    pub connections: Vec<(Flow, FlowResult)>,
    /// For each traffic.
    pub accounts: Vec<Account>,
    /// The worst first.
    pub pause_trees: Vec<PauseTree>,
    /// What its faults did, against the same run without them. `None` if none began, or it was interrupted.
    harm: Option<Harm>,
    pub(crate) overloads: Vec<Overload>,
    /// Of the ephemeral connections, whose two ends each follow the fixed endpoints.
    ephemeral_weights: Vec<f64>,
    task_ends: Vec<Vec<Time>>,
    /// If it ran as a fluid.
    fluid: Option<(Effort, Audit)>,
}

impl Model {
    pub fn run(mut self, control: &Control) -> Run {
        if let Some(FluidRun { observations, task_ends, effort, audit }) = self.run_as_fluid(control) {
            let Model { resolved, world, .. } = self;
            return Run { fluid: Some((effort, audit)), ..Run::new(resolved, world, observations, task_ends) };
        }
        let Model { measures_harm, packets_until, skips_however_small, .. } = self;
        let source = self.source.clone();
        let workload = &self.resolved.workload;
        let falls_back = workload.flows.iter().any(|flow| workload.fell_back(flow));
        let foreseen = overload::foreseen(&mut self);
        let (resolved, setup) = self.into_setup();
        let (world, observations) = rdmasim_sim::simulate(setup, control);
        let mut run = Run::new(resolved, world, observations, Vec::new());
        if packets_until == Time::ZERO
            && let Some(mut model) = run.second_try(&source)
        {
            model.measures_harm = measures_harm;
            model.skips_however_small = skips_however_small;
            drop(run);
            (control.on_progress)(Progress::RESTART);
            return model.run(control);
        }
        run.overloads = foreseen;
        run.overloads.extend(overload::observed(&run));
        if measures_harm {
            run.measure_harm(source.clone(), control);
        }
        if falls_back {
            run.measure_fallback(source, control);
        }
        run
    }
}

impl Run {
    fn new(mut resolved: Resolved, mut world: World, mut observations: Observations, task_ends: Vec<Vec<Time>>) -> Run {
        let arrived = observations.list_arrivals(&mut world);
        let within_limit = observations.records.iter().filter_map(|record| observations.within_limit(record));
        resolved.workload.take_starts(within_limit, observations.end);
        let mut run = Run {
            flows: flows::results(&resolved, &world, &observations),
            pause_trees: roots::pause_trees(&world, &observations),
            resolved,
            world,
            observations,
            connections: Vec::new(),
            accounts: Vec::new(),
            harm: None,
            task_ends,
            fluid: None,
            overloads: Vec::new(),
            ephemeral_weights: arrived.iter().map(|flow| flow.record.weight).collect(),
        };
        run.put_arrivals(arrived);
        run.put_items_for_connections();
        run.forget_flows_to_come();
        let accounts = run.resolved.workload.plans().map(|(traffic, plan)| {
            plan.generated.as_ref().map(|generated| generated.account(&run.portion(traffic))).unwrap_or_default()
        });
        run.accounts = accounts.collect();
        run
    }

    pub fn outcomes(&self) -> Outcomes<'_> {
        Outcomes {
            fabric: &self.resolved.fabric,
            world: &self.world,
            workload: &self.resolved.workload,
            observations: &self.observations,
            warmup: self.resolved.warmup(),
            flows: &self.flows,
            connections: &self.connections,
            task_ends: &self.task_ends,
        }
    }

    /// Every flow.
    pub fn whole(&self) -> Portion<'_> {
        self.outcomes().whole()
    }

    /// The flows of one traffic.
    pub fn portion(&self, traffic: TrafficId) -> Portion<'_> {
        self.outcomes().portion(traffic)
    }

    /// The patterns' own tables, with those of one title joined.
    pub fn own_tables(&self) -> Vec<OwnTable> {
        let mut tables: Vec<OwnTable> = Vec::new();
        for table in self.accounts.iter().filter_map(|account| account.table.clone()) {
            match tables.iter_mut().find(|known| known.title == table.title) {
                Some(known) => known.rows.extend(table.rows),
                None => tables.push(table),
            }
        }
        tables
    }

    /// Every connection as the flow that it carries, or as a stream if it carries many.
    pub fn carriers(&self) -> impl Iterator<Item = (&Flow, &FlowResult)> {
        let listed = self.whole().iter().filter(|(flow, _)| !self.resolved.workload.is_generated(flow));
        listed.chain(self.connections.iter().map(|(flow, result)| (flow, result)))
    }

    /// If so, it has no count of packets, pauses, marks or drops.
    pub fn is_fluid(&self) -> bool {
        self.fluid.is_some()
    }

    /// Whether ports are held back by credits, and not by pauses.
    pub fn has_credits(&self) -> bool {
        self.world.port_profiles.iter().any(|port| port.lanes.is_some())
    }

    /// Each endpoint, with its totals and those of all that it stands for.
    pub fn endpoint_totals(&self) -> impl Iterator<Item = (u32, EndpointTotals)> + Clone {
        let all = &self.observations.endpoints;
        let fixed = std::iter::repeat_n(1.0, all.len() - 2 * self.ephemeral_weights.len());
        let weights = fixed.chain(self.ephemeral_weights.iter().flat_map(|weight| [*weight; 2]));
        (0..).zip(all.iter().zip(weights).map(|(totals, weight)| totals.times(weight)))
    }

    /// All payload, with that of the warm-up.
    fn delivered_bytes(&self) -> u64 {
        self.observations.series.delivered.iter().filter_map(|totals| totals.last()).sum()
    }

    /// The part of the run that follows the warm-up.
    pub fn measured(&self) -> Span {
        self.observations.end.since(self.resolved.warmup())
    }
}
