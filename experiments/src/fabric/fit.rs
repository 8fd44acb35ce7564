//! Whether a NIC or switch can do what its place asks, and which to take when the scenario names none.

use std::collections::{BTreeMap, BTreeSet};

use rdmasim_sim::units::Rate;
use rdmasim_topologies::Wiring;
use rdmasim_topologies::catalog::{self, Part, PartKind, Product, Shortfall};

use super::layers::{KINDS, Layers};
use crate::Result;
use crate::finding::Finding;

/// How many ports of each rate.
type Ports = Vec<(Rate, u64)>;

fn ports_of(layers: &Layers, wiring: &Wiring, node: u32) -> Ports {
    let mut counts = BTreeMap::new();
    wiring.ports(node).iter().for_each(|end| *counts.entry(layers.link(end.link).rate).or_insert(0) += 1);
    counts.into_iter().collect()
}

/// The worst for any of the scenario's transports.
fn shortfall(product: &Product, layers: &Layers, ports: &Ports) -> Option<Shortfall> {
    worst(layers.transports.used.iter().filter_map(|transport| product.shortfall(transport.word(), ports)))
}

fn worst(shortfalls: impl Iterator<Item = Shortfall>) -> Option<Shortfall> {
    shortfalls.reduce(|one, other| if other > one { other } else { one })
}

pub(super) fn nodes_of(kind: PartKind, wiring: &Wiring) -> std::ops::Range<u32> {
    if kind == PartKind::Nic { 0..wiring.host_count() } else { wiring.host_count()..wiring.node_count() }
}

/// The first usual part that suits all of `nodes`, or else the one that falls least short, with its shortfall.
pub(super) fn choose(
    kind: PartKind,
    nodes: impl Iterator<Item = u32>,
    layers: &Layers,
    wiring: &Wiring,
) -> Result<(&'static str, Option<Shortfall>)> {
    let needs: BTreeSet<Ports> = nodes.map(|node| ports_of(layers, wiring, node)).collect();
    let mut best = None;
    for &name in catalog::usual(kind) {
        let product = Product::of(&Part::built_in(kind, name)?)?;
        let worst = worst(needs.iter().filter_map(|ports| shortfall(&product, layers, ports)));
        if best.is_none_or(|(_, least)| worst < least) {
            best = Some((name, worst));
        }
    }
    Ok(best.expect("there are usual NICs and switches"))
}

/// They read the same whether the part was named or chosen, since a saved scenario names it.
pub(super) fn findings(layers: &Layers, wiring: &Wiring) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for kind in KINDS {
        let mut misfits: BTreeMap<&str, (Shortfall, Vec<u32>)> = BTreeMap::new();
        for node in nodes_of(kind, wiring) {
            let loaded = layers.part(kind, node);
            if let Some(shortfall) = shortfall(&loaded.product, layers, &ports_of(layers, wiring, node)) {
                misfits.entry(&loaded.part.name).or_insert((shortfall, Vec::new())).1.push(node);
            }
        }
        for (name, (shortfall, nodes)) in misfits {
            let listed = |(rate, ports): &(Rate, u64)| format!("{ports} x {}G", rate.gbps());
            let lack = match shortfall {
                Shortfall::Ports(_) => "has too few ports".into(),
                Shortfall::Rate(rate) => format!("has no {}G port", rate.gbps()),
                Shortfall::Speed(_) => "has no port that fast".into(),
                Shortfall::Transport => format!("does not carry {}", layers.transports.words()),
            };
            let advice = match choose(kind, nodes.iter().copied(), layers, wiring)? {
                (other, None) => format!("{}.model = \"{other}\" would suit", kind.name()),
                (other, Some(_)) => format!("No usual part suits, and {other} is the nearest"),
            };
            let [one, many] = if kind == PartKind::Nic { ["host", "hosts"] } else { ["switch", "switches"] };
            let message = format!(
                "{name} {lack} for {} ({}){}. It is simulated as if it could serve, with its other figures unchanged. {advice}.",
                wiring.name(nodes[0]),
                ports_of(layers, wiring, nodes[0]).iter().map(listed).collect::<Vec<_>>().join(" and "),
                Finding::and_others(nodes.len(), one, many),
            );
            findings.push(Finding::warning("part-mismatch", message));
        }
    }
    Ok(findings)
}
