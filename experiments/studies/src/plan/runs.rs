//! Simulates a plan's jobs or takes them from the store, and counts the work that they stand for.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use rayon::prelude::*;
use rdmasim_run::load::steadiness::{self, Steadiness};
use rdmasim_run::results::{Outcome, Run, Summary};
use rdmasim_sim::Control;

use super::counters::{self, Gauge};
use super::effort::{BUDGET, work};
use super::{Attempt, Stop};
use crate::store::{Job, Record, Runner, Tally};

/// In the store, each traffic of a summary has this field too, since it takes the flows' own times to work it out.
const STEADINESS: &str = "steadiness";
/// The first traffic has this one as well, since a summary lacks the counters of each port.
const GAUGES: &str = "gauges";
/// Only for telling how far a plan has come.
const USUAL_RUNS: usize = 100;

/// All that a search needs of a run.
#[derive(Clone)]
pub(super) struct Reading {
    pub summary: Summary,
    /// By the traffic's name.
    pub steadiness: BTreeMap<String, Steadiness>,
    pub gauges: Vec<Gauge>,
}

impl Reading {
    fn from_record(mut record: Record) -> Option<Reading> {
        let mut steadiness = BTreeMap::new();
        for (name, traffic) in &mut record.summary.traffic {
            steadiness.insert(name.clone(), serde_json::from_value(traffic.own.remove(STEADINESS)?).ok()?);
        }
        let gauges = serde_json::from_value(record.summary.traffic.values_mut().next()?.own.remove(GAUGES)?).ok()?;
        Some(Reading { summary: record.summary, steadiness, gauges })
    }

    fn to_record(&self, job: &Job) -> Record {
        let mut summary = self.summary.clone();
        for (name, traffic) in &mut summary.traffic {
            traffic.own.insert(STEADINESS.into(), serde_json::json!(self.steadiness[name]));
        }
        if let Some(first) = summary.traffic.values_mut().next() {
            first.own.insert(GAUGES.into(), serde_json::json!(self.gauges));
        }
        Record::new(job, summary)
    }
}

pub(super) struct Runs<'a> {
    runner: Runner<'a>,
    /// Whether a run with faults is repeated without them, which only a target on the blast radius needs.
    needs_baseline: bool,
    /// The hashes of the runs so far.
    done: HashSet<String>,
    /// A run from the store counts as much as a new one, so that a resumed plan decides as a fresh one does.
    pub spent: f64,
}

impl<'a> Runs<'a> {
    pub fn new(runner: Runner<'a>, needs_baseline: bool) -> Runs<'a> {
        Runs { runner, needs_baseline, done: HashSet::new(), spent: 0.0 }
    }

    pub fn count(&self) -> usize {
        self.done.len()
    }

    fn simulate(&self, job: &Job, threads: usize) -> Attempt<(Run, Reading)> {
        if self.runner.is_stopped() {
            return Err(Stop::Interrupted);
        }
        let mut model = job.model()?;
        if !self.needs_baseline {
            model.measures_harm = false;
        }
        let run = model.run(&Control { threads, stop: self.runner.stop, on_progress: &|_| {} });
        let summary = run.summary();
        if summary.outcome == Outcome::Interrupted {
            return Err(summary.refusal().map_or(Stop::Interrupted, Stop::from));
        }
        let steadiness = steadiness::of_each(&run).map(|(name, steadiness)| (name.into(), steadiness)).collect();
        let reading = Reading { summary, steadiness, gauges: counters::gauges(&run) };
        self.runner.store.put(&reading.to_record(job))?;
        Ok((run, reading))
    }

    /// With every port's counters, which the store does not keep.
    pub fn in_full(&self, job: &Job) -> Attempt<(Run, Summary)> {
        let (run, reading) = self.simulate(job, rayon::current_num_threads())?;
        Ok((run, reading.summary))
    }

    /// In the order of the jobs.
    pub fn read(&mut self, jobs: &[&Job]) -> Attempt<Vec<Reading>> {
        let threads = (rayon::current_num_threads() / jobs.len().max(1)).max(1);
        let ended = AtomicUsize::new(self.count());
        let spent = AtomicU64::new(self.spent as u64);
        let read_one = |job: &&Job| {
            // A stored run may have had no baseline.
            let record = self.runner.store.get(job).filter(|_| !self.needs_baseline);
            let reading = match record.and_then(Reading::from_record) {
                Some(stored) => stored,
                None => self.simulate(job, threads)?.1,
            };
            let done = ended.fetch_add(1, Ordering::Relaxed) + 1;
            self.tell(done, spent.fetch_add(work(&reading.summary) as u64, Ordering::Relaxed) as f64);
            Ok(reading)
        };
        let readings = jobs.par_iter().with_max_len(1).map(read_one).collect::<Attempt<Vec<Reading>>>()?;
        for (job, reading) in jobs.iter().zip(&readings) {
            if self.done.insert(job.hash()) {
                self.spent += work(&reading.summary);
            }
        }
        Ok(readings)
    }

    /// A plan ends when it is settled, which cannot be foreseen, and at the latest with its budget.
    fn tell(&self, done: usize, spent: f64) {
        let by_runs = done as f64 / (done + USUAL_RUNS) as f64;
        let share = (spent / BUDGET).max(by_runs).min(0.95);
        let total = (done as f64 / share).ceil() as usize;
        (self.runner.on_progress)(Tally { done, total, share });
    }
}
