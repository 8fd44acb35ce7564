//! What can be seen to be wrong without simulating.

use rdmasim_sim::setup::{Device, World};
use rdmasim_topologies::quantity::{LENGTH, RATE, SIZE};

use super::Design;
use crate::fabric::{Fabric, LinkModel};
use crate::finding::{Finding, Severity};
use crate::scenario::keys::Transport;
use crate::scenario::values::Either;

pub(super) fn findings(design: &Design, world: &World) -> Vec<Finding> {
    let single =
        [short_headroom(design, world), long_cable(&design.fabric), nonstandard_rate(&design.fabric), routed(design)];
    let shared = short_shared_headroom(design, world);
    single
        .into_iter()
        .flatten()
        .chain(shared)
        .chain(unprotected_traffic(design, world))
        .chain(iwarp_note(design))
        .collect()
}

/// The first link in which `test` finds something, what it found, and words for all such links.
fn links_where<T>(fabric: &Fabric, test: impl Fn(&LinkModel) -> Option<T>) -> Option<(&LinkModel, T, String)> {
    let links = (0..).zip(fabric.wiring.links()).map(|(link, ends)| (fabric.layers.link(link), ends));
    let mut found = links.filter_map(|(link, ends)| Some((link, test(link)?, ends)));
    let (link, value, ends) = found.next()?;
    let [one, other] = ends.map(|node| fabric.wiring.name(node));
    Some((link, value, format!("{one} to {other}{}", Finding::and_others(1 + found.count(), "link", "links"))))
}

fn long_cable(fabric: &Fabric) -> Option<Finding> {
    let (link, reach, places) = links_where(fabric, |link| link.exceeded_reach)?;
    let message = format!(
        "The cable is too long from {places}: it is {}, and {} reaches {} at {} with fec = \"{}\". A real link would lose \
         frames or stay down; this one is simulated as sound. Shorten it, or set `cable` and `fec` to auto.",
        LENGTH.round(link.length as f64),
        link.cable,
        LENGTH.round(reach as f64),
        RATE.round(link.rate.0 as f64),
        link.fec,
    );
    Some(Finding::error("cable-too-long", message))
}

fn nonstandard_rate(fabric: &Fabric) -> Option<Finding> {
    let (link, stand_in, places) = links_where(fabric, |link| link.stand_in_rate)?;
    let message = format!(
        "The catalog has no {} Ethernet, which is the rate from {places}. Frames are sent at that rate, and the cable \
         and FEC ({}) are assumed to be those of {}. Set `delay` if you know it.",
        RATE.write(link.rate.0),
        link.fec,
        RATE.write(stand_in.0),
    );
    Some(Finding::warning("nonstandard-rate", message))
}

fn iwarp_note(design: &Design) -> Option<Finding> {
    let message = "No hardware check of iWARP under congestion exists. Its TCP follows the RFCs, with the defaults of the \
                   NIC's driver where they are known.";
    let has_iwarp = design.workload.traffic.iter().any(|plan| plan.transport == Transport::Iwarp);
    has_iwarp.then(|| Finding { severity: Severity::Info, ..Finding::warning("iwarp-unvalidated", message.into()) })
}

fn routed(design: &Design) -> Option<Finding> {
    let (fabric, workload) = (&design.fabric, &design.workload);
    let ends = workload.flows.iter().map(|flow| (flow.traffic, [flow.demand.source, flow.demand.destination]));
    let mut cut =
        ends.filter(|&(traffic, hosts)| !fabric.carries(workload.traffic[usize::from(traffic)].transport, hosts));
    Some(fabric.routed_finding(cut.next()?.1, 1 + cut.count()))
}

fn short_headroom(design: &Design, world: &World) -> Option<Finding> {
    let fabric = &design.fabric;
    let mut short = Vec::new();
    for node in fabric.wiring.host_count()..fabric.wiring.node_count() {
        for (port, spec) in (0..).zip(&world.nodes[node as usize].ports) {
            let profile = world.profile_of(spec);
            if profile.lossless != 0 && matches!(fabric.layers.port(node, port).pfc.headroom, Some(Either::First(_))) {
                let needed = fabric.ingress(world, node, port).needed_for(fabric.longest_frame);
                let given = u64::from(profile.ingress.headroom);
                short.extend((given < needed).then_some((needed - given.min(needed), given, node, port)));
            }
        }
    }
    let &(lack, given, node, port) = short.iter().rev().max_by_key(|port| port.0)?;
    let message = format!(
        "Headroom is short at {}{}: it is {}, and {} can arrive after a pause. Raise pfc.headroom, or set it to auto.",
        fabric.port_name(node, port),
        Finding::and_others(short.len(), "port", "ports"),
        SIZE.round(given as f64),
        SIZE.round((given + lack) as f64),
    );
    Some(Finding::error("headroom-short", message))
}

/// Switches ship with less shared headroom than all ports together could use, so that alone is only a warning.
fn short_shared_headroom(design: &Design, world: &World) -> Option<Finding> {
    // Automatic headroom that does not fit is shared too, and has its own finding.
    let is_reported = design.findings.iter().any(|finding| finding.code == "headroom-short");
    let fabric = &design.fabric;
    let short = |node: u32| {
        let spec = &world.nodes[node as usize];
        let Device::Switch(switch) = &spec.device else { return None };
        let shared = u64::from(switch.buffer.shared_headroom.filter(|_| !is_reported)?);
        let lossless = (0..).zip(&spec.ports).filter(|(_, port)| world.profile_of(port).lossless != 0);
        let needs = lossless.map(|(port, _)| fabric.ingress(world, node, port).needed_for(fabric.longest_frame));
        let (one, all) = needs.fold((0, 0), |(most, sum), bytes| (bytes.max(most), sum + bytes));
        let in_slice = shared / u64::from(switch.buffer.slices);
        let alone = (one > in_slice).then_some((true, one, in_slice, node));
        alone.or((all > shared).then_some((false, all, shared, node)))
    };
    let found: Vec<_> = (fabric.wiring.host_count()..fabric.wiring.node_count()).filter_map(short).collect();
    let &(alone, needed, shared, node) = found.iter().rev().max_by_key(|switch| (switch.0, switch.1))?;
    let message = format!(
        "On {}{}, {} can draw on {} of shared headroom, and {} can arrive after {}. Raise switch.shared_headroom, or \
         use shorter links.",
        fabric.wiring.name(node),
        Finding::and_others(found.len(), "switch", "switches"),
        if alone { "a port" } else { "the ports" },
        SIZE.round(shared as f64),
        SIZE.round(needed as f64),
        if alone { "it pauses" } else { "they all pause at once, as in a large incast" },
    );
    Some(if alone { Finding::error("headroom-short", message) } else { Finding::warning("headroom-shared", message) })
}

/// RoCE traffic that meets a port which has PFC on, but not for its priority.
fn unprotected_traffic(design: &Design, world: &World) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (traffic, plan) in (0..).zip(&design.workload.traffic).filter(|(_, plan)| plan.transport.traits().wants_pfc) {
        let exposed = |port: &rdmasim_sim::setup::PortProfile, marking| {
            let priority = port.classifier.priority(marking);
            (port.lossless != 0 && port.lossless >> priority & 1 == 0).then_some(priority)
        };
        let mut profiles = world.connection_profiles.iter().filter(|profile| profile.traffic == traffic);
        if !profiles.any(|profile| world.port_profiles.iter().any(|port| exposed(port, profile.marking).is_some())) {
            continue;
        }
        let flows = design.workload.flows.iter().filter(|flow| flow.traffic == traffic);
        let first = flows.flat_map(|flow| design.endpoints(flow.connection)).find_map(|endpoint| {
            let marking = world.envelope(endpoint).marking;
            world.path(endpoint).find_map(|(node, port)| {
                let spec = world.port(node, port);
                Some((spec.peer, exposed(world.profile_of(world.port(spec.peer, spec.peer_port)), marking)?))
            })
        });
        findings.extend(first.map(|(node, priority)| {
            let message = format!(
                "Traffic {} reaches {} in priority {priority}, which PFC does not protect there, so congestion will drop \
                 it. Add {priority} to pfc.priorities, or change the traffic's priority.",
                plan.name,
                design.fabric.wiring.name(node),
            );
            Finding::error("priority-not-lossless", message)
        }));
    }
    findings
}
