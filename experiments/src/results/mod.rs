//! What a run showed: per flow, per port, over time and in summary, and the folder that holds it.

mod caveats;
mod flows;
mod folder;
mod ports;
mod roots;
mod statistics;
mod summary;
mod tables;
mod timeline;
mod verdict;

pub use flows::{FlowResult, Status};
pub use ports::PortResult;
pub use roots::{PauseRoot, PauseTree, RootCause};
pub use statistics::Distribution;
pub use summary::{Drops, FlowCounts, Outcome, Parts, Summary, TrafficSummary, WorstPort};
pub use timeline::{Line, Sample, Scope};
pub use verdict::counted;

use rdmasim_sim::Observations;
use rdmasim_sim::setup::World;
use rdmasim_sim::units::{Span, Time};

use crate::study::Design;

/// Of a result folder and its summary.
pub const FORMAT: u32 = 1;

/// One finished simulation.
pub struct Run {
    pub design: Design,
    pub world: World,
    pub observations: Observations,
    /// In the order of the workload's flows.
    pub flows: Vec<FlowResult>,
}

impl Run {
    pub(crate) fn new(design: Design, world: World, observations: Observations) -> Run {
        Run { flows: flows::results(&design, &world, &observations), design, world, observations }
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
