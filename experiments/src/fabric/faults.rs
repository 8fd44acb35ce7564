//! From `[[fault]]` to what the engine does.

use rdmasim_sim::link::{Loss, LossPattern};
use rdmasim_sim::setup::World;
use rdmasim_sim::units::Time;
use rdmasim_topologies::Wiring;

use super::Fabric;
use super::topology::two_nodes;
use crate::scenario::keys::{Fault, FaultKind, required};
use crate::{AtKey, InputError, Result};

pub(super) fn apply<'a>(faults: impl Iterator<Item = &'a mut Fault>, fabric: &Fabric, world: &mut World) -> Result<()> {
    faults.enumerate().try_for_each(|(index, fault)| apply_one(fault, fabric, world).at(format_args!("fault.{index}")))
}

fn apply_one(fault: &mut Fault, fabric: &Fabric, world: &mut World) -> Result<()> {
    fault.fill_defaults();
    let FaultKind::Loss = required(&fault.kind, "kind", "\"loss\"", "a fault")?;
    let (from, until) = (Time(fault.at().0), fault.until.map_or(Time::NEVER, |until| Time(until.0)));
    if until <= from {
        return Err(InputError::new("this fault ends before it starts")
            .fix("make `until` later than `at`")
            .key("until"));
    }
    let gap = world.framing.gap;
    for (node, port) in sending_ports(fault, &fabric.wiring)? {
        let link = fabric.layers.link(fabric.wiring.ports(node)[port].link);
        let pattern = match (fault.probability, fault.every, fault.ber) {
            (Some(probability), None, None) => LossPattern::Random(probability.0),
            (None, Some(period), None) => LossPattern::Every(period.0),
            (None, None, Some(ber)) => link.protection.loss(ber.0, gap),
            _ => {
                return Err(InputError::new("a loss takes exactly one of `probability`, `every` and `ber`")
                    .fix("write probability = 0.001"));
            }
        };
        world.nodes[node as usize].ports[port].losses.extend(fault.enabled().0.then_some(Loss {
            pattern,
            from,
            until,
        }));
    }
    Ok(())
}

/// The sending end of each direction that a fault names.
fn sending_ports(fault: &Fault, wiring: &Wiring) -> Result<Vec<(u32, usize)>> {
    let (key, [one, other]) = match (&fault.between, &fault.from, &fault.to) {
        (Some(names), None, None) => ("between", two_nodes(wiring, &names.0).at("between")?),
        (None, Some(from), Some(to)) => {
            let key = if wiring.find(&from.0).is_some() { "to" } else { "from" };
            (key, two_nodes(wiring, &[from.clone(), to.clone()]).at(key)?)
        }
        _ => {
            return Err(InputError::new("this fault needs one link")
                .fix("give between = [\"h0\", \"s0\"] for both directions, or `from` and `to` for one"));
        }
    };
    let directions = [(one, other), (other, one)].into_iter().take(if fault.between.is_some() { 2 } else { 1 });
    let ports_to = |(node, peer): (u32, u32)| {
        wiring
            .ports(node)
            .iter()
            .enumerate()
            .filter(move |(_, end)| end.peer == peer)
            .map(move |(port, _)| (node, port))
    };
    let ports: Vec<_> = directions.flat_map(ports_to).collect();
    if ports.is_empty() {
        let neighbours: Vec<&str> = wiring.ports(one).iter().take(8).map(|end| wiring.name(end.peer)).collect();
        return Err(InputError::new(format!("no link joins {} and {}", wiring.name(one), wiring.name(other)))
            .fix(format!("{} is cabled to {}", wiring.name(one), neighbours.join(", ")))
            .key(key));
    }
    Ok(ports)
}
