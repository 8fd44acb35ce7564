//! Whether a run may skip time, and within which errors. It follows from the scenario alone.

use rdmasim_scenario::keys::EngineKind;
use rdmasim_sim::congestion::Algorithm;
use rdmasim_sim::skip::{SampledLoad, Skipping};
use rdmasim_sim::transport::Recovery;
use rdmasim_sim::units::Span;

use super::Model;
use super::estimate::Work;
use crate::load::overload;

/// `auto` runs packets if they would cross fewer links than this in all, which takes a few seconds.
const HOPS_WORTH_SKIPPING: f64 = 5e7;
/// About half a minute's worth.
const MOST_HOPS_OF_A_SECOND_RUN: f64 = 3e8;
/// Several periods of DCQCN's slowest timer.
const SHORTEST_CALM: Span = Span::from_micros(2_000);
/// Controllers that share a full link swing over milliseconds.
const SHORTEST_CONGESTED: Span = Span::from_micros(20_000);
/// A drift in how DCQCN shares a link among flows shows only over this long.
const SHORTEST_FOR_SHARES: Span = Span::from_micros(300_000);
/// A window also lasts this many of the longest round trip, and of the longest time that a target takes.
const WAITS_OF_A_WINDOW: u64 = 16;
/// `fast` allows errors so many times as large, from windows that are so many times shorter.
const FAST: u64 = 3;
/// The endings of the metrics that the rarest flow of a load, or its worst moment, decides.
const EXTREMES: [&str; 12] = [
    "max",
    "p999",
    "failed",
    "peak_queue_bytes",
    "drops",
    "trimmed_packets",
    "link_replays",
    "pause_frames",
    "credit_stalls",
    "retransmitted_packets",
    "timeouts",
    "watchdog_trips",
];

/// The shares by which a run that skips time may differ from one in packets.
#[derive(Clone, Copy)]
pub(crate) struct StatedErrors {
    pub goodput: f64,
    pub percentile: f64,
}

impl StatedErrors {
    pub fn of(engine: EngineKind) -> Option<StatedErrors> {
        let times = looseness(engine)? as f64;
        Some(StatedErrors { goodput: 0.03 * times, percentile: 0.1 * times })
    }
}

fn looseness(engine: EngineKind) -> Option<u64> {
    match engine {
        EngineKind::Packets => None,
        EngineKind::Auto => Some(1),
        EngineKind::Fast => Some(FAST),
    }
}

impl Model {
    /// Why every packet is simulated, as a clause. `None` if steady time may be skipped.
    pub(super) fn reason_for_packets(&mut self, work: &Work) -> Option<&'static str> {
        let scenario = &self.resolved.scenario;
        let is_auto = scenario.engine() == EngineKind::Auto;
        let has_load = self.resolved.workload.traffic.iter().any(|plan| plan.load.is_some());
        let metrics = scenario.require.iter().flatten().filter_map(|requirement| requirement.metric.as_ref());
        let mut figures = metrics.filter_map(|metric| metric.0.rsplit('.').next());
        let asks_for_extremes = figures.clone().any(|figure| EXTREMES.contains(&figure));
        let profiles = &self.world.connection_profiles;
        if scenario.engine() == EngineKind::Packets {
            Some("the scenario asks for that")
        } else if is_auto && !self.skips_however_small && work.hops < HOPS_WORTH_SKIPPING {
            Some("the run is small")
        } else if self.world.tap.is_some() {
            Some("a capture records them")
        } else if profiles.iter().any(|profile| matches!(profile.algorithm, Algorithm::Boxed(_))) {
            Some("nothing is known of how your controller changes over time")
        } else if profiles.iter().any(|profile| profile.is_datagram()) {
            Some("a multicast group counts every datagram")
        } else if profiles.iter().any(|profile| profile.reliability.recovery == Recovery::GoBack0) {
            Some("under go-back-0 nothing counts until its whole message has arrived")
        } else if is_auto && has_load && asks_for_extremes {
            Some("a requirement turns on rare events")
        } else if is_auto && figures.any(|figure| figure == "fairness") {
            Some("a requirement turns on the shares of single flows")
        } else if has_load && !overload::foreseen(self).is_empty() {
            Some("its backlog grows")
        } else {
            None
        }
    }

    pub(super) fn skipping(&mut self) -> Option<Skipping> {
        let work = Work::of(self);
        if self.reason_for_packets(&work).is_some() {
            return None;
        }
        let engine = self.resolved.scenario.engine();
        let errors = StatedErrors::of(engine)?;
        let workload = &self.resolved.workload;
        let services = workload.traffic.iter().filter_map(|plan| Some(plan.generated.as_ref()?.service_time()));
        let longest_wait = services.fold(self.longest_round_trip(), Span::max);
        let at_least = |usual: Span| Span(usual.0.max(longest_wait.0.saturating_mul(WAITS_OF_A_WINDOW)));
        let [shortest_calm, shortest_congested, shortest_for_shares] =
            [SHORTEST_CALM, SHORTEST_CONGESTED, SHORTEST_FOR_SHARES]
                .map(|usual| at_least(Span(usual.0 / looseness(engine).unwrap_or(1))));
        let loads = workload.plans().filter_map(|(traffic, plan)| {
            let load = plan.load.as_ref()?;
            Some(SampledLoad { traffic: traffic.0, during: load.during.clone(), is_open_loop: load.places.is_none() })
        });
        Some(Skipping {
            goodput_error: errors.goodput,
            percentile_error: errors.percentile,
            shortest_calm,
            shortest_congested,
            shortest_for_shares,
            waits_for_every_share: self.waits_for_every_share(&work),
            loads: loads.collect(),
            may_deadlock: self.resolved.findings.iter().any(|finding| finding.code.contains("deadlock")),
            packets_until: self.packets_until,
            replay: None,
        })
    }

    pub(super) fn waits_for_every_share(&self, work: &Work) -> bool {
        let is_careful = self.resolved.scenario.engine() == EngineKind::Auto && !self.skips_however_small;
        is_careful && work.hops_in(SHORTEST_FOR_SHARES) < HOPS_WORTH_SKIPPING
    }

    /// Whether a second run, with so much of its time in packets, would soon be over.
    pub(crate) fn affords_second_run(&self, packet_share: f64) -> bool {
        Work::of(self).hops * packet_share <= MOST_HOPS_OF_A_SECOND_RUN
    }

    /// Over the cables alone, of the flows that are listed.
    fn longest_round_trip(&self) -> Span {
        let one_way = |flow| {
            self.world.path(self.resolved.sender_of(flow)).map(|(node, port)| self.world.port(node, port).delay.0).sum()
        };
        Span(2 * self.resolved.workload.flows.iter().map(one_way).max().unwrap_or(0_u64))
    }
}
