//! From `[routing]` to forwarding tables.

use std::collections::{BTreeSet, HashMap};

use rdmasim_sim::routes::{PathHash, Routes};
use rdmasim_sim::setup::World;
use rdmasim_sim::units::Time;
use rdmasim_topologies::Wiring;
use rdmasim_topologies::routing::{self, Spread};

use crate::finding::Finding;
use crate::scenario::keys::{Hash, RoutingAlgorithm, Scenario, Transport};
use crate::{AtKey, InputError, Result};

const MOST_TABLES: usize = 256;
/// Bounds all the tables together at 1 GiB.
const MOST_TABLE_ENTRIES: usize = 1 << 29;

pub(super) fn build(
    scenario: &mut Scenario,
    wiring: &Wiring,
    findings: &mut Vec<Finding>,
) -> Result<(Routes, PathHash, RoutingRules)> {
    let (seed, infiniband) = (scenario.seed().0, scenario.transport() == Transport::Infiniband);
    let keys = scenario.routing.get_or_insert_default();
    keys.fill_defaults();
    let spread = match keys.algorithm() {
        RoutingAlgorithm::DModK => Some(Spread::DModK),
        RoutingAlgorithm::Auto => infiniband.then_some(Spread::DModK),
        RoutingAlgorithm::Shortest | RoutingAlgorithm::UpDown => infiniband.then_some(Spread::LeastUsed),
    };
    if spread.is_some() && keys.hash() != Hash::Seeded {
        findings.push(Finding::not_applicable("routing.hash", "paths follow from the destination alone"));
    }
    let hash = if spread.is_some() || keys.hash() == Hash::Seeded { PathHash::seeded(seed) } else { murmur3(wiring)? };
    let rules = RoutingRules { up_down: keys.algorithm() == RoutingAlgorithm::UpDown, spread };
    Ok((rules.routes(wiring, &hash, &[]).at("topology")?, hash, rules))
}

/// How a fabric's routes are worked out.
#[derive(Clone, Copy, Debug)]
pub struct RoutingRules {
    up_down: bool,
    spread: Option<Spread>,
}

impl RoutingRules {
    /// The routes with these links down, which are in order. A pair that they cut off keeps its old, dead path.
    pub fn routes(self, wiring: &Wiring, hash: &PathHash, down: &[u32]) -> Result<Routes> {
        let rank = |node: u32| if let PathHash::Murmur3 { numbers } = hash { numbers[node as usize] } else { node };
        let allowed = |down| {
            if self.up_down {
                routing::up_down(wiring, rank, down)
            } else {
                routing::shortest_paths(wiring, rank, down)
            }
        };
        let mut routes = allowed(down)?;
        if !down.is_empty() {
            routing::fall_back(&mut routes, &allowed(&[])?)?;
        }
        match self.spread {
            Some(spread) => routing::by_destination(wiring, &routes, spread),
            None => Ok(routes),
        }
    }
}

/// Links that routing avoids for a time.
pub(super) struct Outage {
    pub links: Vec<u32>,
    pub from: Time,
    pub until: Time,
}

/// Gives the world a table for each set of links that is ever avoided.
pub(super) fn answer(outages: &[Outage], rules: RoutingRules, wiring: &Wiring, world: &mut World) -> Result<()> {
    let edges = outages.iter().flat_map(|outage| [outage.from, outage.until]).filter(|time| *time != Time::NEVER);
    let mut tables = HashMap::from([(Vec::new(), None)]);
    for time in edges.collect::<BTreeSet<Time>>() {
        let active = outages.iter().filter(|outage| (outage.from..outage.until).contains(&time));
        let down = Vec::from_iter(active.flat_map(|outage| &outage.links).copied().collect::<BTreeSet<u32>>());
        if time == Time::ZERO {
            world.routes = rules.routes(wiring, &world.hash, &down)?;
            tables = HashMap::from([(down, None)]);
            continue;
        }
        if !tables.contains_key(&down) {
            if tables.len() > MOST_TABLES || tables.len() * world.routes.table.len() > MOST_TABLE_ENTRIES {
                let error = InputError::new(format!(
                    "these faults need over {} sets of routes, the limit for this fabric",
                    tables.len() - 1
                ));
                return Err(error.fix("take fewer links down, or more of them at the same times"));
            }
            world.faults.tables.push(rules.routes(wiring, &world.hash, &down)?);
            tables.insert(down.clone(), Some(world.faults.tables.len() - 1));
        }
        world.faults.reroutes.push((time, tables[&down]));
    }
    Ok(())
}

fn murmur3(wiring: &Wiring) -> Result<PathHash> {
    let number = |node| {
        wiring.number(node).ok_or_else(|| {
            InputError::new(format!(
                "this hash needs a number at the end of every name, and `{}` has none",
                wiring.name(node)
            ))
            .fix("rename the node, or use hash = \"seeded\"")
        })
    };
    Ok(PathHash::Murmur3 { numbers: (0..wiring.node_count()).map(number).collect::<Result<_>>().at("routing.hash")? })
}
