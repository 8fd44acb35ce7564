use std::sync::atomic::Ordering;

use rdmasim_input::quantity::TIME;
use rdmasim_input::{InputError, Result};
use rdmasim_run::model::Model;
use rdmasim_run::results::{Outcome, Summary};
use rdmasim_scenario::keys::Pattern;
use rdmasim_sim::Control;
use rdmasim_studies::appraisal::{Appraisal, Questions, Rigour, skipped_candidates};
use rdmasim_studies::metric::Metric;
use rdmasim_studies::store::Runner;
use rdmasim_studies::{run_folder, run_page};

use super::Status;
use crate::options::{Printing, ResultFolder, ScenarioArgs, Seeds, Threads};
use crate::terminal::{Progress, interruption, saved_in, with_runner};

/// Simulates a scenario, and writes a verdict and a report
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    seeds: Seeds,
    /// Moves each assumed figure over its range, and names the one most able to flip the verdict
    #[arg(long)]
    sensitivity: bool,
    /// Prints each collective as nccl-tests would, in place of the verdict
    #[arg(long, conflicts_with = "json")]
    nccl_tests: bool,
    #[command(flatten)]
    folder: ResultFolder,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    printing: Printing,
}

#[derive(serde::Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    study: Option<&'a Appraisal>,
}

pub fn execute(args: Args) -> Result<Status> {
    let source = args.scenario.open()?;
    let mut model = Model::with_traffic(&source)?;
    let mut enabled = model.resolved.scenario.traffic.iter().flatten().filter(|keys| keys.enabled().0);
    if args.nccl_tests && !enabled.any(|keys| keys.pattern.is_some_and(Pattern::is_collective)) {
        let error = InputError::new("this scenario has no collective").fix("add a [[traffic]] such as an all-reduce");
        return Err(error.within("--nccl-tests"));
    }
    let rigour = Rigour { seeds: args.seeds.count(), sensitivity: args.sensitivity };
    let questions = Questions::new(&source, &model.resolved, rigour)?;
    let folder = run_folder::claim_folder(&model.resolved, args.folder.out.as_deref())?;
    questions.claim(&model.resolved, &folder)?;
    let stop = interruption();
    skipped_candidates(&source).iter().for_each(|finding| args.printing.note(finding));
    args.printing.findings(&model.resolved.findings);
    args.printing.note(model.estimate().sentence());
    let known = model.resolved.findings.len();
    let share_done = model.resolved.share_done();
    let progress = Progress::new(args.printing);
    let on_progress = &|at: rdmasim_sim::Progress| {
        if at.is_restart {
            progress.note("A short cut could not hold its stated error, so the run starts again and will take longer.");
        }
        progress.show(share_done(at), || format!("{} simulated", TIME.round(at.now.0 as f64)));
    };
    let run = model.run(&Control { threads: args.threads.count(), stop, on_progress });
    drop(progress);
    let summary = run.summary();
    args.printing.findings(&summary.findings[known..]);
    let appraise = |runner: &Runner| {
        let study = questions.answer(&run.resolved, &summary, runner);
        match &study {
            Ok(Some(study)) => study.save(&run, &summary, &folder)?,
            // The first run is kept even if a later one failed or was interrupted.
            _ => run_folder::save(&run, &summary, &folder)?,
        }
        study
    };
    let study = args.threads.install(|| with_runner(&folder, args.printing, appraise))?;
    let folder = saved_in(&folder);
    for path in run.resolved.other_captures(folder) {
        args.printing.note(format_args!("note: {} is not from this run, and was left as it is.", path.display()));
    }
    let thin = study
        .as_ref()
        .map_or_else(|| Vec::from_iter(Metric::TAIL.too_few_samples(&summary)), |study| study.findings.clone());
    args.printing.findings(&thin);
    let checks = study.iter().flat_map(|study| &study.requirements);
    checks.filter(|check| !check.met).for_each(|check| args.printing.miss(&check.message));
    let answer = Answer { summary: &summary, study: study.as_ref().filter(|_| questions.needs_more_runs()) };
    args.printing.answer(&answer, || {
        if args.nccl_tests {
            return run.accounts.iter().filter_map(|account| account.nccl_tests.as_deref()).collect();
        }
        let said = study.iter().map(|_| format!("Study: {}\n", Appraisal::page(folder).display()));
        let report = folder.join("report.html");
        let text = run_page::text(&run, &summary, study.as_ref());
        format!("{text}Report: {}\n{}", report.display(), String::from_iter(said))
    });
    // Freeing a large fabric piece by piece takes longer than letting the process end.
    std::mem::forget(run);
    let was_stopped = summary.outcome == Outcome::Interrupted;
    Ok(Status::of(stop.load(Ordering::Relaxed), was_stopped || study.is_some_and(|study| study.misses())))
}
