//! The same traffic over several candidates: which does best, and why.

mod adapt;
mod candidates;
mod causes;
mod differences;
mod evidence;
mod folder;
mod lead;
mod lean;
mod prices;
mod scores;
mod tables;
mod tuning;
mod verdict;

pub(super) use adapt::suited;
pub use differences::Difference;
pub use scores::Scores;
pub use tables::Grid;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use rdmasim_sim::setup::World;
use serde::Serialize;

use super::appraisal::Rigour;
use super::grid::Setting;
use super::metric::Metric;
use super::require::Requirement;
use super::sensitivity::{Sensitivity, Subject};
use super::store::{Job, Runner, Tally};
use super::uncertainty::{self, Spread};
use super::{Control, Design, Model};
use crate::Result;
use crate::finding::Finding;
use crate::results::{FlowResult, Outcome, Run, Summary};
use crate::scenario::{Source, plain};
use crate::workload::Flow;

/// Of `compare.json` and the folder that holds it.
pub const FORMAT: u32 = 1;

/// Candidates that are known to be sound, before any has run.
pub struct Contest {
    source: Source,
    base: Base,
    entrants: Vec<Entrant>,
    findings: Vec<Finding>,
    requirements: Vec<Requirement>,
    rigour: Rigour,
    /// `None` for the usual one.
    metric: Option<Metric>,
}

/// The scenario as it stands, which each candidate is made to suit.
pub(super) struct Base {
    pub design: Design,
    pub world: World,
}

struct Entrant {
    draft: candidates::Draft,
    tuned: Setting,
    /// What `model` was built from.
    source: Source,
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
    pub seeds: Vec<u64>,
    /// The leader and all that are too close to it to call.
    pub best: Vec<String>,
    pub candidates: Vec<Candidate>,
    pub differences: Vec<Difference>,
    pub sensitivity: Option<Sensitivity>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Candidate {
    pub name: String,
    pub transport: String,
    /// The user's own price.
    pub cost: Option<f64>,
    /// Within the comparison's.
    pub folder: String,
    /// What its counters show, for people.
    pub explanation: String,
    pub findings: Vec<Finding>,
    /// What `--vary` chose for it.
    pub tuned: Setting,
    #[serde(flatten)]
    pub scores: Scores,
    pub spreads: BTreeMap<String, Spread>,
    /// Its ranking metric less the leader's, seed by seed.
    pub against_leader: Option<Spread>,
    /// Of the first seed.
    pub summary: Summary,
    #[serde(skip)]
    pub run: Run,
    #[serde(skip)]
    pub source: Source,
}

/// Runs each one's first seed in full, side by side on rayon's threads.
fn first_runs(entrants: Vec<Entrant>, runner: &Runner) -> Vec<Candidate> {
    let total = entrants.len();
    let threads = (rayon::current_num_threads() / total).max(1);
    let shares: Vec<AtomicU64> = (0..total).map(|_| AtomicU64::new(0)).collect();
    let tell = |index: usize, share: f64| {
        shares[index].store(share.to_bits(), Ordering::Relaxed);
        let all = || shares.iter().map(|share| f64::from_bits(share.load(Ordering::Relaxed)));
        let done = all().filter(|share| *share == 1.0).count();
        (runner.on_progress)(Tally { done, total, share: all().sum::<f64>() / total as f64 });
    };
    let run_one = |(index, Entrant { draft, tuned, source, findings, model, .. }): (usize, Entrant)| {
        let share_done = model.design.share_done();
        let on_progress = &|at| tell(index, share_done(at).min(0.999));
        let run = model.run(&Control { threads, stop: runner.stop, on_progress });
        tell(index, 1.0);
        let summary = run.summary();
        Candidate {
            folder: crate::output::numbered(index, &draft.name),
            name: draft.name,
            cost: draft.cost,
            transport: summary.transport.clone(),
            explanation: String::new(),
            findings,
            tuned,
            scores: Scores::default(),
            spreads: BTreeMap::new(),
            against_leader: None,
            summary,
            run,
            source,
        }
    };
    entrants.into_par_iter().enumerate().with_max_len(1).map(run_one).collect()
}

impl Contest {
    /// If the later seeds are interrupted, it goes by the first alone.
    pub fn run(self, runner: &Runner) -> Result<Comparison> {
        let Contest { source, base, entrants, mut findings, requirements, rigour, metric } = self;
        let (name, first_seed) = (base.design.name().to_owned(), base.design.scenario.seed().0);
        drop(base);
        findings.extend(candidates::unequal_traffic(&entrants));
        let differences = differences::between(&entrants, &source);
        let mut jobs = Vec::new();
        for Entrant { source, model, .. } in &entrants {
            jobs.extend(Job::of_design(source, &model.design)?.over_seeds(rigour.seeds)?.into_iter().skip(1));
        }
        let mut candidates = first_runs(entrants, runner);
        let later = runner.summaries(&jobs)?.filter(|_| !candidates.iter().any(Candidate::was_interrupted));
        let later = later.unwrap_or_default();
        let each = later.len() / candidates.len();
        for (index, candidate) in candidates.iter_mut().enumerate() {
            let runs: Vec<_> = [&candidate.summary].into_iter().chain(&later[index * each..][..each]).collect();
            candidate.scores = Scores::of(&runs, &requirements);
            candidate.spreads = if each > 0 { uncertainty::spreads(&candidate.scores.runs) } else { BTreeMap::new() };
        }
        let ranking = verdict::Ranking::of(&candidates, metric);
        let (mut verdict, basis) = (ranking.sentences(&findings), verdict::basis(&candidates));
        let (metric, best) = (ranking.metric, ranking.best().map(|best| best.name.clone()).collect());
        let mut sensitivity = None;
        if let Some(leader) = ranking.leader().filter(|_| rigour.sensitivity) {
            let subjects: Vec<Subject> = candidates
                .iter()
                .map(|each| Subject { source: &each.source, design: &each.run.design, summary: &each.summary })
                .collect();
            sensitivity = Sensitivity::of(&subjects, runner, |moved| ranking.read(leader, moved, &requirements))?;
            verdict.extend(sensitivity.iter().flat_map(|found| found.sentences(true)));
        } else if rigour.sensitivity {
            findings
                .push(Finding::not_applicable("--sensitivity", "no candidate leads, so there is no verdict to flip"));
        }
        if later.len() < jobs.len() {
            verdict.insert(0, "Interrupted, so this rests on the first seed alone.".into());
        }
        findings.extend(candidates.iter().find_map(|candidate| metric.too_few_samples(&candidate.summary)));
        let gap = |own: &Candidate| Some(own.scores.less(&ranking.leader()?.scores, metric, None)).filter(|_| each > 0);
        let notes: Vec<_> =
            causes::explain(&candidates, &ranking).into_iter().zip(candidates.iter().map(gap)).collect();
        for (candidate, note) in candidates.iter_mut().zip(notes) {
            (candidate.explanation, candidate.against_leader) = note;
        }
        Ok(Comparison {
            format: FORMAT,
            name,
            verdict,
            basis,
            metric,
            seeds: uncertainty::seeds(first_seed, each + 1)?.collect(),
            best,
            candidates,
            differences,
            sensitivity,
            findings,
        })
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
    /// Whether no candidate meets every requirement.
    pub fn misses(&self) -> bool {
        self.candidates.iter().all(|candidate| candidate.scores.misses())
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
pub(crate) fn listed<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match &items[..] {
        [earlier @ .., last] if !earlier.is_empty() => format!("{} and {last}", earlier.join(", ")),
        _ => items.concat(),
    }
}
