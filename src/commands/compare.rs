use std::path::{Path, PathBuf};

use rdmasim_experiments::Result;
use rdmasim_experiments::study::compare::{Comparison, Contest, Grid};

use super::Status;
use crate::options::{Printing, ScenarioArgs, Threads};
use crate::terminal::{Progress, columns, interruption};

/// In letters. It is fixed, so that the text is the same on any terminal.
const PAGE_WIDTH: usize = 100;
/// More would bury the verdict. The report has the rest.
const MOST_ROWS: usize = 12;

/// Runs the same traffic over several candidates, and says which is best and why
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// One candidate for each [default: the scenario's candidate tables, else roce-v2,iwarp,infiniband]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    transports: Vec<String>,
    /// The result folder [default: a new one under results/]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    printing: Printing,
}

pub fn execute(args: Args) -> Result<Status> {
    let contest = Contest::new(&args.scenario.open()?, &args.transports)?;
    let (folder, count) = (contest.claim_folder(args.out.as_deref())?, contest.candidate_count());
    let (stop, progress) = (interruption(), Progress::new(args.printing));
    let comparison = args.threads.install(|| {
        let comparison = contest.run(stop, &|share, ended| progress.show(share, || format!("{ended} of {count} done")));
        comparison.save(&folder).map(|()| comparison)
    })?;
    drop(progress);
    comparison.all_findings().iter().for_each(|finding| args.printing.note(finding));
    args.printing.answer(&comparison, || text(&comparison, &folder));
    let status = if comparison.was_interrupted() { Status::Interrupted } else { Status::Ran };
    // Freeing large fabrics piece by piece takes longer than letting the process end.
    std::mem::forget(comparison);
    Ok(status)
}

fn text(comparison: &Comparison, folder: &Path) -> String {
    let verdict: String = comparison.verdict.iter().chain([&comparison.basis]).map(|line| wrapped(line, "")).collect();
    let why = comparison.candidates.iter().map(|each| wrapped(&each.explanation, "  "));
    format!(
        "{}\n\n{verdict}\n{}\n{}\nReport: {}\n",
        comparison.name,
        table(comparison),
        why.collect::<String>(),
        folder.join("report.html").display()
    )
}

/// The figures, then those of each traffic, then what differs, in columns that line up.
fn table(comparison: &Comparison) -> String {
    let mut rows: Grid = [comparison.heading()].into_iter().chain(comparison.figures()).collect();
    for (title, group) in [("By traffic", comparison.figures_by_traffic()), ("What differs", comparison.settings())] {
        let more = group.len().saturating_sub(MOST_ROWS);
        rows.extend((!group.is_empty()).then(|| [vec![String::new()], vec![title.into()]]).into_iter().flatten());
        let shown = group.into_iter().take(MOST_ROWS).chain((more > 0).then(|| vec![format!("and {more} more")]));
        rows.extend(shown.map(|mut row| {
            row[0].insert_str(0, "  ");
            row
        }));
    }
    let in_tables_of =
        |width| Comparison::split(&rows, width).iter().map(|part| columns(part, 1)).collect::<Vec<_>>().join("\n");
    let fits = |text: &String| text.lines().all(|line| line.chars().count() <= PAGE_WIDTH);
    (3..=comparison.candidates.len()).rev().map(in_tables_of).find(fits).unwrap_or_else(|| in_tables_of(3))
}

/// Lines after the first start with `indent`.
fn wrapped(text: &str, indent: &str) -> String {
    let mut lines = vec![String::new()];
    for word in text.split(' ') {
        match lines.last_mut().expect("there is a first line") {
            line if line.is_empty() => line.push_str(word),
            line if line.chars().count() + word.chars().count() < PAGE_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n") + "\n"
}
