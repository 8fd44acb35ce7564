//! Runs the searches of several fabrics side by side: one for each failure and seed.

use std::collections::HashSet;
use std::ops::Range;

use super::bottleneck::Bottleneck;
use super::failures::{self, Failure};
use super::load::Load;
use super::search::{Reach, Search, Step, Trial};
use super::{Attempt, Planner, Stop};
use crate::Result;
use crate::finding::Finding;
use crate::report::Unit;
use crate::results::{Outcome, Run, Summary};
use crate::scenario::Source;
use crate::scenario::keys::Survive;
use crate::study::Control;
use crate::study::metric::Metric;
use crate::study::store::{Job, Record, Runner, Tally};

/// Only for telling how far a plan has come.
const USUAL_RUNS_OF_A_SEARCH: usize = 9;
/// A share of the time.
const NEVER_IDLE: f64 = 0.99;

/// The scenario as it is, or with one remedy.
pub(super) struct Subject {
    pub name: String,
    pub cost: Option<f64>,
    pub source: Source,
    pub load: Load,
}

impl Subject {
    fn at(&self, failure: Option<&Failure>, seed: u64, step: Step) -> Result<Job> {
        let mut source = self.source.clone();
        source.adjust("seed", &seed.to_string())?;
        self.load.apply(&mut source, step)?;
        failure.map_or(Ok(()), |failure| failure.apply(&mut source))?;
        Job::new(&source)
    }
}

/// A subject with everything up, or with one part down.
pub(super) struct Condition {
    pub failure: Option<Failure>,
    /// One for each seed.
    pub searches: Vec<Search>,
}

/// The seed whose result is the median, or the worse of the middle two.
pub(super) fn median_seed(reaches: &[Reach]) -> usize {
    let mut seeds: Vec<usize> = (0..reaches.len()).collect();
    seeds.sort_by_key(|seed| reaches[*seed]);
    seeds[(seeds.len() - 1) / 2]
}

impl Condition {
    pub fn reaches(&self) -> Vec<Reach> {
        self.searches.iter().map(Search::reach).collect()
    }
}

pub(super) struct Studied<'s> {
    pub subject: &'s Subject,
    /// The healthy one first.
    pub conditions: Vec<Condition>,
    /// How the failures were picked.
    pub method: Option<String>,
    pub bottleneck: Option<Bottleneck>,
    /// Of the run that first missed a target.
    pub findings: Vec<Finding>,
}

impl Studied<'_> {
    /// The condition that does worst on this seed. Of equals, a failure is taken.
    pub fn worst(&self, seed: usize) -> &Condition {
        self.conditions.iter().rev().min_by_key(|each| each.searches[seed].reach()).expect("one is healthy")
    }

    /// For each seed, in its worst condition.
    pub fn reaches(&self) -> Vec<Reach> {
        (0..self.conditions[0].searches.len()).map(|seed| self.worst(seed).searches[seed].reach()).collect()
    }

    /// The worst condition on the median seed, and its search there.
    pub fn typical(&self) -> (&Condition, &Search) {
        let seed = median_seed(&self.reaches());
        (self.worst(seed), &self.worst(seed).searches[seed])
    }
}

/// Past a port's capacity, times grow for as long as the run lasts, so a short one flatters the limit.
fn still_filling(metric: Metric, summary: &Summary) -> Option<Finding> {
    let is_cut_off = summary.outcome == Outcome::TimeLimit && metric.unit == Unit::Picoseconds;
    let message = format!(
        "Just past the limit, {} was never idle, so its backlog may still have been growing when the run ended. Try \
         twice the `duration`: if the limit falls, trust the longer run.",
        summary.worst_port.name
    );
    (is_cut_off && summary.worst_port.utilization >= NEVER_IDLE).then(|| Finding::warning("port-saturated", message))
}

pub(super) struct Trials<'a> {
    planner: &'a Planner,
    runner: Runner<'a>,
    seeds: Range<u64>,
    /// The hashes of the runs so far.
    pub done: HashSet<String>,
    /// Of a subject, once they are known.
    conditions: usize,
}

impl<'a> Trials<'a> {
    pub fn new(planner: &'a Planner, runner: Runner<'a>) -> Trials<'a> {
        Trials { planner, runner, seeds: planner.seeds.clone(), done: HashSet::new(), conditions: 1 }
    }

    /// With every port's counters, which the store does not keep.
    pub fn in_full(&self, job: &Job) -> Attempt<(Run, Summary)> {
        let control = Control { threads: rayon::current_num_threads(), stop: self.runner.stop, on_progress: &|_| {} };
        let run = job.model()?.run(&control);
        let summary = run.summary();
        if summary.outcome == Outcome::Interrupted {
            return Err(Stop::Interrupted);
        }
        self.runner.store.put(&Record::new(job, summary.clone()))?;
        Ok((run, summary))
    }

    pub fn today(&self, subject: &Subject) -> Attempt<(Run, Summary)> {
        self.in_full(&subject.at(None, self.seeds.start, 0)?)
    }

    /// `today` is its healthy run, if that is at hand.
    pub fn prepare<'s>(&mut self, subject: &'s Subject, today: Option<&Run>) -> Attempt<Studied<'s>> {
        let picked = match (self.planner.keys.survive(), today) {
            (Survive::None, _) => Ok(Default::default()),
            (survive, Some(run)) => failures::pick(run, survive),
            (survive, None) => failures::pick(&self.today(subject)?.0, survive),
        };
        let (failures, method) = picked.map_err(|error| subject.source.locate(error))?;
        let searches = || self.seeds.clone().map(|_| Search::new(self.planner.range())).collect();
        let conditions = [None].into_iter().chain(failures.into_iter().map(Some));
        let conditions: Vec<_> = conditions.map(|failure| Condition { failure, searches: searches() }).collect();
        self.conditions = conditions.len();
        Ok(Studied { subject, conditions, method, bottleneck: None, findings: Vec::new() })
    }

    /// Takes every search to its end, and names each subject's bottleneck.
    pub fn complete(&mut self, studied: &mut [Studied]) -> Attempt<()> {
        while self.round(studied)? {}
        for each in studied {
            let (seed, (condition, search)) = (median_seed(&each.reaches()), each.typical());
            let Some(step) = search.first_miss() else { continue };
            let metric = self.planner.requirements[search.deciding()].metric;
            let job = each.subject.at(condition.failure.as_ref(), self.seeds.start + seed as u64, step)?;
            let (run, summary) = self.in_full(&job)?;
            each.bottleneck = Some(Bottleneck::of(&run, &summary, metric));
            let doubts = [metric.too_few_samples(&summary), still_filling(metric, &summary)];
            each.findings = doubts.into_iter().flatten().chain(summary.findings).collect();
        }
        Ok(())
    }

    /// One more load for each search that wants one. False if none does.
    fn round(&mut self, studied: &mut [Studied]) -> Attempt<bool> {
        let mut open = Vec::new();
        for Studied { subject, conditions, .. } in studied {
            for Condition { failure, searches } in conditions {
                for (seed, search) in self.seeds.clone().zip(searches) {
                    open.extend(search.next().map(|step| (*subject, failure.as_ref(), seed, step, search)));
                }
            }
        }
        let built = Job::of_each(&open, |(subject, failure, seed, step, _)| subject.at(*failure, *seed, *step));
        let jobs: Vec<Job> = built.iter().flatten().cloned().collect();
        let mut summaries = self.summaries(&jobs)?.into_iter();
        let any = !open.is_empty();
        for ((.., step, search), job) in open.into_iter().zip(built) {
            let trial = match job {
                Err(error) if step == 0 => return Err(error.into()),
                Err(error) => Trial::Refused(error),
                Ok(_) => {
                    let summary = summaries.next().expect("each job has one");
                    Trial::Ran(self.planner.requirements.iter().map(|each| each.check(&summary)).collect())
                }
            };
            search.trials.insert(step, trial);
        }
        Ok(any)
    }

    fn summaries(&mut self, jobs: &[Job]) -> Attempt<Vec<Summary>> {
        let searches = (1 + self.planner.remedies.len()) * self.conditions * self.seeds.clone().count();
        let before = self.done.len();
        let total = (searches * USUAL_RUNS_OF_A_SEARCH).max(before + 2 * jobs.len());
        let tell = |batch: Tally| {
            let share = (before as f64 + batch.share * batch.total as f64) / total as f64;
            (self.runner.on_progress)(Tally { done: before + batch.done, total, share });
        };
        let summaries = Runner { on_progress: &tell, ..self.runner }.summaries(jobs)?;
        self.done.extend(jobs.iter().map(Job::hash));
        summaries.ok_or(Stop::Interrupted)
    }
}
