use std::path::PathBuf;

use clap::ValueEnum;
use rdmasim_experiments::study::export::wiring::{Exported, WiringForm};
use rdmasim_experiments::{InputError, Result};
use serde_json::json;

use super::Status;
use crate::options::{Printing, ScenarioArgs};

/// Writes the wiring of a scenario, or of a wiring file, for other tools
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The form to write [default: the ending of --out]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    printing: Printing,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "gv")]
    Dot,
    Graphml,
    Csv,
}

pub fn execute(args: Args) -> Result<Status> {
    let by_ending = || Format::from_str(args.out.as_ref()?.extension()?.to_str()?, true).ok();
    let form = match args.format.or_else(by_ending) {
        Some(Format::Dot) => WiringForm::Dot,
        Some(Format::Graphml) => WiringForm::Graphml,
        Some(Format::Csv) => WiringForm::Csv,
        None => return Err(InputError::new("no format is named").fix("add --format dot, graphml or csv")),
    };
    let exported = match args.scenario.unchanged().map(Exported::of_file).transpose()?.flatten() {
        Some(exported) => exported,
        None => Exported::of_scenario(&args.scenario.open()?)?,
    };
    exported.notes().for_each(|note| args.printing.note(format_args!("{note}")));
    if let Some(out) = &args.out {
        exported.write(form, out)?;
        args.printing.answer(&json!({ "out": out.to_string_lossy() }), || format!("Wrote {}.\n", out.display()));
    } else {
        let text = exported.text(form);
        args.printing.answer(&json!({ "text": text }), || text.clone());
    }
    Ok(Status::Ran)
}
