//! `--vary`: every candidate tries the same settings on the same seeds, and keeps its best.

use super::{Contest, Scores};
use crate::finding::Finding;
use crate::results::Summary;
use crate::study::grid::{Grid, Setting};
use crate::study::metric::Metric;
use crate::study::store::{self, Job, Runner};
use crate::{InputError, Result};

/// For each candidate, the settings that it can run with.
pub struct Trials(Vec<Vec<(Setting, Job)>>);

impl Contest {
    /// A setting that a candidate cannot take is noted and left out. It must be able to take one.
    pub fn trials(&mut self, grid: &Grid) -> Result<Trials> {
        store::check_size(grid.sizes().chain([self.entrants.len(), self.rigour.seeds]))?;
        let (points, mut trials) = (grid.points(), Vec::new());
        for index in 0..self.entrants.len() {
            let draft = &self.entrants[index].draft;
            let jobs = Job::of_each(&points, |point| {
                let entrant = draft.enter(&self.base, point)?;
                Job::of_design(&entrant.source, &entrant.model.design)
            });
            let bad: Vec<(&Setting, &InputError)> =
                points.iter().zip(&jobs).filter_map(|(point, job)| Some((point, job.as_ref().err()?))).collect();
            if let Some((point, error)) = bad.first() {
                if bad.len() == points.len() {
                    return Err((*error).clone());
                }
                let others = Finding::and_others(bad.len(), "setting", "settings");
                let message = format!("{} cannot be tried with {point}{others}: {error}", draft.name);
                self.findings.push(Finding::warning("setting-skipped", message));
            }
            trials.push(points.iter().cloned().zip(jobs).filter_map(|(point, job)| Some((point, job.ok()?))).collect());
        }
        Ok(Trials(trials))
    }

    /// Gives each candidate its best setting: of equals, the first. It changes nothing if it is interrupted.
    pub fn tune(&mut self, Trials(trials): Trials, runner: &Runner) -> Result<()> {
        let seeds = self.rigour.seeds;
        let jobs = trials.iter().flatten().map(|(_, job)| job.over_seeds(seeds)).collect::<Result<Vec<_>>>()?;
        let Some(summaries) = runner.summaries(&jobs.concat())? else { return Ok(()) };
        let metric = *self.metric.get_or_insert_with(|| Metric::usual_for(&summaries));
        let mut of_setting = summaries.chunks(seeds);
        for (entrant, trials) in self.entrants.iter_mut().zip(trials) {
            let score = |runs: &[Summary]| Scores::of(&runs.iter().collect::<Vec<_>>(), &self.requirements);
            let scored = trials.iter().zip(of_setting.by_ref()).map(|((point, _), runs)| (point, score(runs)));
            let (best, _) = scored.min_by(|one, other| one.1.rank(&other.1, metric)).expect("it can take a setting");
            *entrant = entrant.draft.enter(&self.base, best)?;
        }
        Ok(())
    }
}
