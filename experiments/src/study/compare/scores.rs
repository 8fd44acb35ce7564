//! What a candidate, or one setting of it, comes to over its seeds, and which of two is the better.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::Value;

use crate::results::{Outcome, Summary};
use crate::study::metric::{Figures, Metric};
use crate::study::require::{Check, Requirement};
use crate::study::uncertainty::{Spread, mean_figures};

/// For one seed alone, a rule of thumb: another easily moves a result by this much.
pub(super) const TOO_CLOSE: f64 = 0.05;

#[derive(Default, Serialize)]
pub struct Scores {
    /// Each on its worst seed.
    pub requirements: Vec<Check>,
    /// The summary of each seed.
    #[serde(skip)]
    pub runs: Vec<Value>,
    /// A summary of means.
    #[serde(skip)]
    pub mean: Value,
    #[serde(skip)]
    pub(super) deadlocks: usize,
    /// Over all seeds.
    #[serde(skip)]
    pub(super) failed_flows: u64,
}

/// The figures of one traffic, or of all.
pub(super) fn part<'f>(figures: &'f Value, traffic: Option<&str>) -> &'f Value {
    traffic.map_or(figures, |name| &figures["traffic"][name])
}

impl Scores {
    pub(super) fn of(summaries: &[&Summary], requirements: &[Requirement]) -> Scores {
        let runs: Vec<Value> = summaries.iter().map(|summary| summary.json().into_owned()).collect();
        Scores {
            requirements: requirements.iter().filter_map(|each| each.worst(summaries.iter().copied())).collect(),
            mean: mean_figures(&runs.iter().collect::<Vec<_>>()),
            runs,
            deadlocks: summaries.iter().filter(|summary| summary.outcome == Outcome::Deadlock).count(),
            failed_flows: summaries.iter().map(|summary| summary.flows.failed).sum(),
        }
    }

    pub fn misses(&self) -> bool {
        self.requirements.iter().any(|check| !check.met)
    }

    pub(super) fn broke_down(&self) -> bool {
        self.deadlocks > 0 || self.failed_flows > 0
    }

    /// No speed makes up for these, on any seed.
    pub(super) fn faults(&self) -> [bool; 3] {
        [self.deadlocks > 0, self.failed_flows > 0, self.misses()]
    }

    /// Lower is better, and a figure that is missing is worst.
    pub(super) fn cost(&self, metric: Metric, traffic: Option<&str>) -> f64 {
        let mean = metric.of(part(&self.mean, traffic));
        mean.map_or(f64::INFINITY, |value| if metric.more_is_better { 1.0 / value } else { value })
    }

    pub(super) fn less(&self, other: &Scores, metric: Metric, traffic: Option<&str>) -> Spread {
        let [own, other] = [self, other].map(|each| each.runs.iter().map(|run| metric.raw(part(run, traffic))));
        Spread::paired(own, other)
    }

    /// Whether it is worse than `other` by more than chance.
    pub(super) fn trails(&self, other: &Scores, metric: Metric, traffic: Option<&str>) -> bool {
        match [self, other].map(|each| each.cost(metric, traffic)) {
            [own, least] if self.runs.len() == 1 || own.is_infinite() => own > least * (1.0 + TOO_CLOSE),
            [own, least] => own > least && self.less(other, metric, traffic).excludes_zero(),
        }
    }

    /// The better is the lesser.
    pub(super) fn rank(&self, other: &Scores, metric: Metric) -> Ordering {
        self.faults().cmp(&other.faults()).then(self.cost(metric, None).total_cmp(&other.cost(metric, None)))
    }
}
