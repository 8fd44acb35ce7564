//! The same traffic over several candidates: which does best, and why.

mod adapt;
mod candidates;
mod causes;
mod differences;
mod evidence;
mod folder;
mod lean;
mod tables;
mod verdict;

pub use differences::Difference;
pub use tables::Grid;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rayon::prelude::*;
use serde::Serialize;

use super::metric::Metric;
use super::{Control, Model};
use crate::finding::Finding;
use crate::results::{FlowResult, Outcome, Run, Summary};
use crate::workload::Flow;

/// Of `compare.json` and the folder that holds it.
pub const FORMAT: u32 = 1;

/// Candidates that are known to be sound, before any has run.
pub struct Contest {
    title: String,
    entrants: Vec<Entrant>,
    differences: Vec<Difference>,
    findings: Vec<Finding>,
}

struct Entrant {
    name: String,
    /// What had to change for the scenario to suit it.
    findings: Vec<Finding>,
    /// The keys that its `set` gives.
    own_keys: Vec<String>,
    model: Model,
}

/// `compare.json`. Its fields are an interface: add to them, and never rename one.
#[derive(Serialize)]
pub struct Comparison {
    pub format: u32,
    pub name: String,
    /// Sentences for people. Their wording may change.
    pub verdict: Vec<String>,
    /// How far the verdict has been checked.
    pub basis: String,
    pub metric: Metric,
    /// The leader and all that are too close to it to call.
    pub best: Vec<String>,
    pub candidates: Vec<Candidate>,
    pub differences: Vec<Difference>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Candidate {
    pub name: String,
    pub transport: String,
    /// Within the comparison's.
    pub folder: String,
    /// What its counters show, for people.
    pub explanation: String,
    pub findings: Vec<Finding>,
    pub summary: Summary,
    #[serde(skip)]
    pub run: Run,
}

impl Contest {
    /// Runs the candidates side by side on rayon's threads. `on_progress` is told the share done and how many have ended.
    pub fn run(self, stop: &AtomicBool, on_progress: &(dyn Fn(f64, usize) + Sync)) -> Comparison {
        let count = self.entrants.len();
        let threads = (rayon::current_num_threads() / count).max(1);
        let shares: Vec<AtomicU64> = (0..count).map(|_| AtomicU64::new(0)).collect();
        let tell = |index: usize, share: f64| {
            shares[index].store(share.to_bits(), Ordering::Relaxed);
            let all = || shares.iter().map(|share| f64::from_bits(share.load(Ordering::Relaxed)));
            on_progress(all().sum::<f64>() / count as f64, all().filter(|share| *share == 1.0).count());
        };
        let run_one = |(index, Entrant { name, findings, model, .. }): (usize, Entrant)| {
            let share_done = model.design.share_done();
            let run = model.run(&Control { threads, stop, on_progress: &|at| tell(index, share_done(at).min(0.999)) });
            tell(index, 1.0);
            let (summary, folder) = (run.summary(), crate::output::numbered(index, &name));
            Candidate {
                name,
                transport: summary.transport.clone(),
                folder,
                explanation: String::new(),
                findings,
                summary,
                run,
            }
        };
        let mut candidates: Vec<Candidate> =
            self.entrants.into_par_iter().enumerate().with_max_len(1).map(run_one).collect();
        let ranking = verdict::Ranking::of(&candidates);
        let (verdict, basis) = (ranking.sentences(&self.findings), verdict::basis(&candidates));
        let (metric, best) = (ranking.metric, ranking.best().map(|best| best.name.clone()).collect());
        let explanations = causes::explain(&candidates, &ranking);
        candidates.iter_mut().zip(explanations).for_each(|(candidate, text)| candidate.explanation = text);
        let Contest { title: name, differences, findings, .. } = self;
        Comparison { format: FORMAT, name, verdict, basis, metric, best, candidates, differences, findings }
    }

    pub fn candidate_count(&self) -> usize {
        self.entrants.len()
    }
}

impl Candidate {
    /// The sized flows that started after the warm-up.
    pub fn timed_flows(&self) -> impl Iterator<Item = (&Flow, &FlowResult)> {
        let design = &self.run.design;
        let flows = design.workload.flows.iter().zip(&self.run.flows);
        flows.filter(|(flow, _)| flow.demand.bytes.is_some() && flow.demand.start >= design.warmup())
    }

    fn was_interrupted(&self) -> bool {
        self.summary.outcome == Outcome::Interrupted
    }
}

impl Comparison {
    pub fn was_interrupted(&self) -> bool {
        self.candidates.iter().any(Candidate::was_interrupted)
    }

    /// Every finding, worst first. One that is not about the comparison as a whole starts with whom it is about.
    pub fn all_findings(&self) -> Vec<Finding> {
        let mut shared: Vec<(&Finding, Vec<&str>)> = Vec::new();
        for candidate in &self.candidates {
            // The basis says this beside the verdict.
            let own = candidate.summary.findings.iter().filter(|finding| finding.code != "iwarp-unvalidated");
            for finding in candidate.findings.iter().chain(own) {
                match shared.iter_mut().find(|known| known.0 == finding) {
                    Some((_, names)) => names.push(&candidate.name),
                    None => shared.push((finding, vec![&candidate.name])),
                }
            }
        }
        let named = shared.into_iter().map(|(finding, names)| {
            let whom: String =
                if names.len() == self.candidates.len() { "Every candidate".into() } else { listed(names) };
            let prefix = if finding.message.starts_with(&format!("{whom} ")) { String::new() } else { whom + ": " };
            Finding { message: prefix + &finding.message, ..finding.clone() }
        });
        let mut all: Vec<Finding> = self.findings.iter().cloned().chain(named).collect();
        all.sort_by_key(|finding| finding.severity);
        all
    }
}

/// Such as `a, b and c`.
fn listed<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match &items[..] {
        [earlier @ .., last] if !earlier.is_empty() => format!("{} and {last}", earlier.join(", ")),
        _ => items.concat(),
    }
}

/// A value as the user would say it, with no quotes.
fn plain(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
