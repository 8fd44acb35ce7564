//! How much of a run that may skip time is likely to run in packets, for the estimate of its cost.

use std::collections::HashMap;

use rdmasim_sim::faults::Effect;
use rdmasim_workload::Flow;

use super::Model;
use super::estimate::{Work, even_rates};

/// The seconds of packets that a run usually needs after each change: with streams alone, and with random arrivals.
const SETTLING_OF_STREAMS: f64 = 0.03;
const SETTLING_OF_LOADS: f64 = 0.1;
/// The same where shares drift, and what is added where a traffic's one flow competes with another's.
const SETTLING_OF_SHARES: f64 = 0.7;
const SWINGS_OF_A_SHARE: f64 = 2.0;
/// A traffic waits for its shares if more than this part of its flows have loose ones.
const FEW_FLOWS: f64 = 0.05;
const STALLS_UNTIL_STEADY: f64 = 3.0;

impl Model {
    pub(super) fn likely_packet_share(&self, work: &Work) -> f64 {
        let workload = &self.resolved.workload;
        if workload.traffic.iter().any(|plan| plan.generated.is_some() && plan.load.is_none()) {
            return 1.0;
        }
        let faults = &self.world.faults;
        let has_loads = workload.traffic.iter().any(|plan| plan.load.is_some());
        let fixed = workload.flows.iter().filter(|flow| !workload.is_sampled(flow));
        let changes = 1 + faults.changes.len() + fixed.filter(|flow| flow.demand.bytes.is_some()).count();
        // Arrivals pile up for as long as a host is stalled, so that time is never steady. Nor is the time in which
        // they reconnect and drain.
        let stalls =
            faults.incidents.iter().filter(|incident| has_loads && matches!(incident.effect, Effect::Stall(..)));
        let stalled = stalls.map(|incident| incident.until.since(incident.from).0).max().unwrap_or(0) as f64 / 1e12;
        let share =
            |settling: f64| ((changes as f64 * settling + STALLS_UNTIL_STEADY * stalled) / work.seconds).min(1.0);
        match share(if has_loads { SETTLING_OF_LOADS } else { SETTLING_OF_STREAMS }) {
            1.0 => 1.0,
            usual => usual.max(share(self.settling_of_shares(work))),
        }
    }

    /// In seconds. It foresees from the paths what the run will find from its windows: which flows compete, and with whom.
    fn settling_of_shares(&self, work: &Work) -> f64 {
        let Model { resolved, world, .. } = self;
        let workload = &resolved.workload;
        let profile = |flow: &Flow| world.connection(resolved.sender_of(flow));
        let is_lasting = |flow: &Flow| !workload.is_sampled(flow) && !workload.is_generated(flow);
        let flows = Vec::from_iter(
            workload.flows.iter().filter(|flow| is_lasting(flow) && profile(flow).has_controller()).cloned(),
        );
        let switch_ports = |flow: &Flow| world.path(resolved.sender_of(flow)).skip(1);

        // For each switch port: the bytes a second that it is offered, and the flows that offer them.
        let mut ports = HashMap::<(u32, u32), (f64, Vec<&Flow>)>::new();
        for (flow, rate) in flows.iter().zip(even_rates(world, &flows, |flow| resolved.sender_of(flow))) {
            for port in switch_ports(flow) {
                let (offered, rivals) = ports.entry(port).or_default();
                *offered += rate;
                rivals.push(flow);
            }
        }
        ports.retain(|&(node, port), (offered, rivals)| {
            let come_together = rivals.iter().all(|flow| flow.demand.source == rivals[0].demand.source);
            !come_together && *offered * 8.0 >= 0.99 * world.port(node, port).rate.0 as f64
        });
        let is_mixed = |rivals: &[&Flow]| rivals.iter().any(|flow| flow.traffic != rivals[0].traffic);
        let full = HashMap::<_, _>::from_iter(ports.iter().map(|(port, (_, rivals))| (*port, is_mixed(rivals))));

        let waits_for_every_share = self.waits_for_every_share(work);
        let of_traffic = |own: &[Flow]| {
            let met = |flow: &Flow| Vec::from_iter(switch_ports(flow).filter_map(|port| full.get(&port).copied()));
            let met = Vec::from_iter(own.iter().map(met));
            let count = own.len() as f64;
            let with_strangers = met.iter().filter(|ports| ports.contains(&true)).count() as f64;
            let loose = met.iter().filter(|ports| ports.len() > 1 || ports.contains(&true)).count() as f64;
            if loose > FEW_FLOWS * count && profile(&own[0]).is_erratic() {
                f64::INFINITY
            } else if loose > FEW_FLOWS * count || (waits_for_every_share && met.iter().any(|ports| !ports.is_empty()))
            {
                SETTLING_OF_SHARES + SWINGS_OF_A_SHARE * with_strangers / count.powi(2)
            } else {
                0.0
            }
        };
        flows.chunk_by(|one, other| one.traffic == other.traffic).map(of_traffic).fold(0.0, f64::max)
    }
}
