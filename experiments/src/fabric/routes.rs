//! From `[routing]` to forwarding tables.

use rdmasim_sim::routes::{PathHash, Routes};
use rdmasim_topologies::Wiring;
use rdmasim_topologies::routing::{self, Spread};

use crate::finding::Finding;
use crate::scenario::keys::{Hash, RoutingAlgorithm, Scenario, Transport};
use crate::{AtKey, InputError, Result};

pub(super) fn build(
    scenario: &mut Scenario,
    wiring: &Wiring,
    findings: &mut Vec<Finding>,
) -> Result<(Routes, PathHash)> {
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
    let rank = |node: u32| if let PathHash::Murmur3 { numbers } = &hash { numbers[node as usize] } else { node };
    let routes = match keys.algorithm() {
        RoutingAlgorithm::UpDown => routing::up_down(wiring, rank),
        _ => routing::shortest_paths(wiring, rank),
    };
    let routes = routes.and_then(|routes| match spread {
        Some(spread) => routing::by_destination(wiring, &routes, spread),
        None => Ok(routes),
    });
    Ok((routes.at("topology")?, hash))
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
