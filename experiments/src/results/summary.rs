//! `summary.json`. Its fields are an interface: add to them, and never rename one.

use std::collections::BTreeMap;

use rdmasim_sim::probes::DropCause;
use rdmasim_sim::units::{Span, Time};
use rdmasim_topologies::catalog::PartKind;
use serde::{Deserialize, Serialize};

use super::statistics::fairness;
use super::{Distribution, FORMAT, FlowResult, PortResult, Portion, Run, Status, gbps, verdict};
use crate::fabric::{FigureUsed, Layers};
use crate::finding::Finding;
use crate::scenario::keys::Transport;
use crate::workload::Flow;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// Every flow completed or failed.
    Completed,
    TimeLimit,
    Deadlock,
    Interrupted,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowCounts {
    pub total: u64,
    pub completed: u64,
    pub failed: u64,
    /// Streams among them.
    pub unfinished: u64,
}

/// The flows of one `[[traffic]]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrafficSummary {
    pub flows: FlowCounts,
    pub fct_us: Distribution,
    pub slowdown: Distribution,
    pub goodput_gbps: f64,
    /// Jain's index of the flows' goodputs.
    pub fairness: Option<f64>,
    pub transport: String,
    /// The cores that it kept busy on all hosts together, as a mean over the run.
    pub cpu_cores: f64,
    /// The fields that only its pattern has, such as `iops`. In JSON they stand beside the others.
    #[serde(flatten)]
    pub own: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorstPort {
    /// Such as `leaf0 to h3`.
    pub name: String,
    pub utilization: f64,
    pub peak_queue_bytes: u64,
    pub drops: u64,
}

/// Frames lost for one reason, in one class, at one port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drops {
    pub port: String,
    pub priority: u8,
    pub cause: String,
    pub frames: u64,
}

/// The models in use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parts {
    pub nics: Vec<String>,
    pub switches: Vec<String>,
}

impl Parts {
    pub(crate) fn of(layers: &Layers) -> Parts {
        Parts { nics: layers.part_names(PartKind::Nic), switches: layers.part_names(PartKind::Switch) }
    }
}

/// What one run showed. `docs/results.md` defines each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    pub format: u32,
    pub outcome: Outcome,
    /// Sentences for people. Their wording may change.
    pub verdict: Vec<String>,
    pub transport: String,
    pub seed: u64,
    pub simulated_us: f64,
    pub flows: FlowCounts,
    pub fct_us: Distribution,
    pub slowdown: Distribution,
    pub goodput_gbps: f64,
    pub fairness: Option<f64>,
    pub pause_frames: u64,
    pub credit_stalls: u64,
    pub drops: u64,
    pub ecn_marks: u64,
    pub cnps: u64,
    pub retransmitted_packets: u64,
    pub timeouts: u64,
    pub cpu_cores: f64,
    pub context_misses: u64,
    pub watchdog_trips: u64,
    pub data_packet_hops: u64,
    pub control_packet_hops: u64,
    pub traffic: BTreeMap<String, TrafficSummary>,
    pub worst_port: WorstPort,
    pub uplinks: Option<super::Uplinks>,
    /// The largest first, and 100 at most. `ports.csv` has all.
    pub drop_sites: Vec<Drops>,
    /// The worst first, and 20 at most.
    pub pause_roots: Vec<super::PauseRoot>,
    pub blast_radius: super::BlastRadius,
    pub findings: Vec<Finding>,
    pub parts: Parts,
    pub assumed_figures: Vec<FigureUsed>,
}

const MOST_DROP_SITES: usize = 100;

pub(super) fn cause_word(cause: DropCause) -> &'static str {
    match cause {
        DropCause::Headroom => "headroom",
        DropCause::SharedHeadroom => "shared-headroom",
        DropCause::EgressLimit => "egress-limit",
        DropCause::PoolFull => "pool-full",
        DropCause::LinkLoss => "link-loss",
        DropCause::ReceiveBuffer => "receive-buffer",
        DropCause::HeadOfQueue => "head-of-queue",
        DropCause::LinkDown => "link-down",
        DropCause::Watchdog => "watchdog",
    }
}

impl Run {
    pub fn outcome(&self) -> Outcome {
        match self.observations.outcome {
            rdmasim_sim::Outcome::Completed => Outcome::Completed,
            rdmasim_sim::Outcome::TimeLimit => Outcome::TimeLimit,
            rdmasim_sim::Outcome::Deadlock(_) => Outcome::Deadlock,
            rdmasim_sim::Outcome::Interrupted => Outcome::Interrupted,
        }
    }

    pub fn summary(&self) -> Summary {
        let (design, layers) = (&self.design, &self.design.fabric.layers);
        let TrafficSummary { flows, fct_us, slowdown, goodput_gbps, fairness, transport, cpu_cores, .. } =
            self.summarize(design.scenario.transport(), self.whole());
        let traffic = (0..).zip(&design.workload.traffic).zip(&self.accounts).map(|((traffic, plan), account)| {
            let common = self.summarize(plan.transport, self.portion(traffic));
            (plan.name.clone(), TrafficSummary { own: account.fields.clone(), ..common })
        });
        let over_ports = |count: fn(PortResult) -> u64| self.ports().map(count).sum();
        let over_flows = |count: fn(&FlowResult) -> u64| self.whole().all_results().map(count).sum();
        let worst = self.worst_port();
        let mut summary = Summary {
            format: FORMAT,
            outcome: self.outcome(),
            verdict: Vec::new(),
            transport,
            seed: self.world.seed,
            simulated_us: self.observations.end.micros(),
            flows,
            fct_us,
            slowdown,
            goodput_gbps,
            fairness,
            pause_frames: over_ports(|port| port.totals.link.pauses_sent),
            credit_stalls: over_ports(|port| port.totals.link.credit_stalls),
            drops: over_ports(|port| port.totals.link.drops),
            ecn_marks: over_ports(|port| port.totals.marks),
            cnps: over_flows(|flow| flow.cnps),
            retransmitted_packets: over_flows(|flow| flow.retransmitted),
            timeouts: over_flows(|flow| flow.timeouts),
            cpu_cores,
            context_misses: self.context_misses(),
            watchdog_trips: over_ports(|port| port.totals.watchdog_trips),
            data_packet_hops: over_ports(|port| port.totals.link.data_frames),
            control_packet_hops: over_ports(|port| port.totals.link.control_frames),
            traffic: traffic.collect(),
            worst_port: WorstPort {
                name: design.fabric.port_name(worst.node, worst.port),
                utilization: worst.utilization(),
                peak_queue_bytes: worst.totals.peak_queue.into(),
                drops: worst.totals.link.drops,
            },
            uplinks: self.uplinks(),
            pause_roots: self.pause_roots(),
            blast_radius: self.blast_radius(),
            drop_sites: self.drop_sites(),
            findings: design
                .findings
                .iter()
                .cloned()
                .chain(self.accounts.iter().flat_map(|account| account.findings.iter().cloned()))
                .chain(self.late_findings())
                .chain(self.timeout_notes())
                .chain(self.context_note())
                .chain(self.capture_note())
                .chain(self.reordering_note())
                .collect(),
            parts: Parts::of(layers),
            assumed_figures: layers.assumed_figures(),
        };
        summary.verdict = verdict::sentences(self, &summary, worst);
        summary
    }

    fn summarize(&self, transport: Transport, portion: Portion) -> TrafficSummary {
        let (results, (from, until)) = (portion.results, portion.window());
        let count = |status| results.iter().filter(|result| result.status == status).count() as u64;
        let cpu: f64 = portion.all_results().map(|result| result.cpu.0 as f64).sum();
        let is_listed = |flow: &Flow| !self.design.workload.is_generated(flow);
        TrafficSummary {
            transport: transport.word().into(),
            cpu_cores: cpu / self.observations.end.0.max(1) as f64,
            flows: FlowCounts {
                total: results.len() as u64,
                completed: count(Status::Completed),
                failed: count(Status::Failed),
                unfinished: count(Status::Unfinished),
            },
            fct_us: portion.times_us(|_| true),
            slowdown: portion.rank(is_listed, FlowResult::slowdown),
            goodput_gbps: gbps(results.iter().map(|result| result.measured).sum(), from, until),
            fairness: fairness(
                (portion.iter().filter(|(flow, result)| is_listed(flow) && result.window.0 < result.window.1))
                    .map(|(_, result)| result.goodput_gbps()),
            ),
            own: serde_json::Map::new(),
        }
    }

    fn drop_sites(&self) -> Vec<Drops> {
        let mut sites: Vec<_> =
            self.ports().flat_map(|port| port.totals.drops.iter().map(move |drop| (port, drop))).collect();
        sites.sort_by_key(|(_, drop)| std::cmp::Reverse(drop.frames));
        let describe = |&(port, drop): &(PortResult, &rdmasim_sim::probes::DropCount)| Drops {
            port: self.design.fabric.port_name(port.node, port.port),
            priority: drop.priority,
            cause: cause_word(drop.cause).into(),
            frames: drop.frames,
        };
        sites.iter().take(MOST_DROP_SITES).map(describe).collect()
    }

    fn late_findings(&self) -> Option<Finding> {
        let message = "The run ended within its warm-up, so goodput, queues and times cover nothing. Shorten `warmup`.";
        (self.measured() == Span::ZERO && self.design.warmup() > Time::ZERO)
            .then(|| Finding::warning("nothing-measured", message.into()))
    }
}
