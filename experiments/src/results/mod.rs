//! What a run showed: per flow, per port, over time and in summary, and the folder that holds it.

mod account;
mod blast;
mod capture;
mod caveats;
mod flows;
mod folder;
mod incident;
mod ports;
mod roots;
mod statistics;
mod summary;
mod tables;
mod timeline;
mod uplinks;
mod verdict;

pub use account::{Account, OwnTable, Portion};
pub use blast::{BlastRadius, HitHost};
pub use flows::{FlowResult, Status};
pub use ports::PortResult;
pub use roots::{PauseRoot, PauseTree, RootCause};
pub use statistics::Distribution;
pub use summary::{Drops, FlowCounts, Outcome, Parts, Summary, TrafficSummary, WorstPort};
pub use timeline::{Line, Sample, Scope};
pub use uplinks::{Fan, Uplinks};
pub use verdict::counted;
pub(crate) use verdict::percent;

use rdmasim_sim::Observations;
use rdmasim_sim::setup::World;
use rdmasim_sim::units::{Span, Time};

use crate::study::Design;
use crate::workload::Flow;

/// Of a result folder and its summary.
pub const FORMAT: u32 = 1;

/// One finished simulation.
pub struct Run {
    pub design: Design,
    pub world: World,
    pub observations: Observations,
    /// In the order of the workload's flows.
    pub flows: Vec<FlowResult>,
    /// The connections of generated traffic, each as a stream.
    pub connections: Vec<(Flow, FlowResult)>,
    /// For each traffic.
    pub accounts: Vec<Account>,
}

impl Run {
    pub(crate) fn new(mut design: Design, world: World, observations: Observations) -> Run {
        design.workload.take_starts(&observations.records, observations.end);
        let flows = flows::results(&design, &world, &observations);
        let mut run = Run { flows, design, world, observations, connections: Vec::new(), accounts: Vec::new() };
        run.put_items_for_connections();
        let accounts = (0..).zip(&run.design.workload.traffic).map(|(traffic, plan)| {
            plan.generated.as_ref().map(|generated| generated.account(&run.portion(traffic))).unwrap_or_default()
        });
        run.accounts = accounts.collect();
        run
    }

    /// Every connection as the flow that it carries, or as a stream if it carries many.
    pub fn carriers(&self) -> impl Iterator<Item = (&Flow, &FlowResult)> {
        let listed = self.whole().iter().filter(|(flow, _)| !self.design.workload.is_generated(flow));
        listed.chain(self.connections.iter().map(|(flow, result)| (flow, result)))
    }

    /// Whether ports are held back by credits, and not by pauses.
    pub fn has_credits(&self) -> bool {
        self.world.port_profiles.iter().any(|port| port.lanes.is_some())
    }

    /// The part of the run that follows the warm-up.
    pub fn measured(&self) -> Span {
        self.observations.end.since(self.design.warmup())
    }
}

/// Zero if no time passed.
fn gbps(bytes: u64, from: Time, to: Time) -> f64 {
    if to > from { bytes as f64 * 8e3 / (to - from).0 as f64 } else { 0.0 }
}
