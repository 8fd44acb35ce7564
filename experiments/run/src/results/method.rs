//! How a run was computed: what it skipped, and how far off that may be.

use rdmasim_input::finding::Finding;
use rdmasim_input::quantity::{TIME, three_figures};
use rdmasim_input::words::{counted, percent_in_tenths};
use rdmasim_sim::skip::Cut;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::model::StatedErrors;

/// A stretch of a run that was not simulated in packets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[warn(missing_docs)]
pub struct SkippedStretch {
    /// When it began.
    pub from_us: f64,
    /// When it ended.
    pub until_us: f64,
    /// How long the window of packets just before it was, which stands for it.
    pub window_us: f64,
}

/// What a run as a fluid took, and what its audit replayed in packets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[warn(missing_docs)]
pub struct Fluid {
    /// The transfers, each on one queue pair.
    pub transfers: u64,
    /// The length of a step of time.
    pub step_us: f64,
    /// The steps that those which met congestion took, all together.
    pub steps: u64,
    /// The moments that were replayed.
    pub audited_moments: u64,
    /// Their transfers.
    pub audited_transfers: u64,
    /// Whether the two agreed within 10%, and no packet was lost.
    pub audit_passed: bool,
}

/// How a run was computed. The errors are shares, and are zero if nothing was skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[warn(missing_docs)]
pub struct Method {
    /// The share of the simulated time that ran in packets. For a fluid, the share of the bytes that its audit replayed.
    pub packet_share: f64,
    /// The rest, in order.
    pub skipped: Vec<SkippedStretch>,
    /// How far a traffic's goodput may be off with 95% confidence, by the scatter within the windows.
    pub goodput_error: f64,
    /// The same for its median and its 99th percentile.
    pub percentile_error: f64,
    /// How far the goodput of the packets just after each jump was from that of the jump, as a mean over the run.
    /// For a fluid, how far the mean time of the audit's transfers was from that in packets.
    pub audit_error: f64,
    /// If it ran as a fluid. The summary's counts of packets, pauses, marks, drops and cores, and its `blast_radius`, are then
    /// unknown: they are null in JSON, and the zeros that they have here mean nothing.
    #[serde(default)]
    pub fluid: Option<Fluid>,
}

impl Default for Method {
    fn default() -> Method {
        Method {
            packet_share: 1.0,
            skipped: Vec::new(),
            goodput_error: 0.0,
            percentile_error: 0.0,
            audit_error: 0.0,
            fluid: None,
        }
    }
}

impl Run {
    pub fn method(&self) -> Method {
        if let Some((effort, audit)) = self.fluid {
            let fluid = Fluid {
                transfers: effort.flows,
                step_us: effort.step.micros(),
                steps: effort.flow_steps,
                audited_moments: audit.moments as u64,
                audited_transfers: audit.flows as u64,
                audit_passed: audit.has_passed(),
            };
            let packet_share = (audit.bytes / self.delivered_bytes().max(1) as f64).min(1.0);
            return Method { packet_share, audit_error: audit.error().abs(), fluid: Some(fluid), ..Method::default() };
        }
        let cuts = &self.observations.cuts;
        let whole = self.observations.end.0.max(1) as f64;
        let over_the_run =
            |of: fn(&Cut) -> f64| cuts.iter().fold(0.0, |sum, cut| sum + of(cut) * cut.length.0 as f64) / whole;
        let stretch = |cut: &Cut| SkippedStretch {
            from_us: cut.from.micros(),
            until_us: (cut.from + cut.length).micros(),
            window_us: cut.window.micros(),
        };
        Method {
            packet_share: 1.0 - over_the_run(|_| 1.0),
            skipped: cuts.iter().map(stretch).collect(),
            goodput_error: over_the_run(|cut| cut.goodput_error),
            percentile_error: cuts.iter().map(|cut| cut.percentile_error).fold(0.0, f64::max),
            audit_error: over_the_run(|cut| cut.audit_error.unwrap_or(0.0)),
            fluid: None,
        }
    }

    pub(super) fn audit_finding(&self) -> Option<Finding> {
        let (_, audit) = self.fluid.filter(|(_, audit)| !audit.has_passed())?;
        if audit.is_beyond_reach {
            let message = "Ultra Ethernet filled links between switches, where a fluid leaves out NSCC's swings and can be \
                           8% too fast. Run a part of it with engine = \"packets\".";
            return Some(Finding::warning("audit-failed", message.into()));
        }
        let what = match audit.found_loss {
            true => "lost packets, which a fluid cannot show".into(),
            false => format!("took {} more or less than as a fluid", percent_in_tenths(audit.error().abs())),
        };
        let message = format!(
            "Replayed in packets, this run's most contended moments {what}, so its times may be further off than \
             stated. Run a part of it with engine = \"packets\"."
        );
        Some(Finding::warning("audit-failed", message))
    }
}

impl Method {
    /// For the verdict, if any short cut was taken.
    pub(super) fn sentence(&self, run: &Run) -> Option<String> {
        if let Some(fluid) = &self.fluid {
            let ran = "It ran as a fluid, which counts no packets, pauses or drops, and sees only lasting queues";
            let moments = counted(fluid.audited_moments, "moment");
            let error = percent_in_tenths(self.audit_error);
            return Some(match fluid.audit_passed {
                _ if fluid.audited_moments == 0 => format!("{ran}."),
                true => format!("{ran}. Packets replayed its {moments} of most contention, and differed by {error}."),
                false => format!("{ran}, and failed its audit. Packets replayed {moments}, and differed by {error}."),
            });
        }
        let stated = StatedErrors::of(run.resolved.scenario.engine()).filter(|_| !self.skipped.is_empty())?;
        let in_packets = TIME.round(self.packet_share * run.observations.end.0 as f64);
        let share = three_figures(100.0 * self.packet_share);
        let [goodput, percentile] = [stated.goodput, stated.percentile].map(|error| (100.0 * error).round());
        let mut sentence = format!(
            "Packets ran for {in_packets}, {share}% of the time, and the steady rest was skipped: each traffic's goodput holds within {goodput}%"
        );
        if run.resolved.workload.traffic.iter().any(|plan| plan.sampled) {
            sentence += &format!(
                " and p99 within {percentile}%. Counts and rates are estimates within the first of those, and rarer events and the longest time are only those of the packets"
            );
        }
        if run.chance_of_failures().is_some() {
            sentence += ". Which connections time out or fail is partly chance, and can move goodput by more, as other seeds will show";
        }
        if run.chance_of_shares().is_some() {
            sentence += ". How its controller divides a link is partly chance, and can move goodput by more";
        }
        Some(sentence + ".")
    }
}
