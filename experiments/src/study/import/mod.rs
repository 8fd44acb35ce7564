//! Turns other tools' files into a scenario.

mod hpcc;

use std::path::{Path, PathBuf};

use rdmasim_topologies::text::TextFile;

use super::Model;
use crate::output::{Batch, folder_of, relative};
use crate::scenario::{Source, to_text};
use crate::{InputError, Result};

pub struct Imported {
    /// The scenario, built to prove that it runs.
    pub model: Model,
    /// What the scenario does not carry over exactly.
    pub notes: Vec<String>,
}

/// Writes the scenario to `out`. It names the flow file where that lies.
pub fn import(files: &[PathBuf], out: &Path) -> Result<Imported> {
    let texts = files.iter().map(|path| TextFile::read(path)).collect::<Result<Vec<_>>>()?;
    let configs: Vec<_> = files.iter().zip(&texts).filter(|(_, file)| hpcc::is_config(file)).collect();
    let [(path, config)] = configs[..] else {
        let cause = if configs.is_empty() { "none of these files is" } else { "more than one file is" };
        let error = InputError::new(format!("{cause} an HPCC ns-3 config, with TOPOLOGY_FILE and FLOW_FILE lines"));
        return Err(
            error.fix("give one config.txt; a file of flows goes in a [[traffic]] table, as pattern = \"file\"")
        );
    };
    let mut converted = hpcc::convert(path, config)?;
    let same = |one: &Path, other: &Path| one.canonicalize().ok() == other.canonicalize().ok();
    if let Some(stray) = files.iter().find(|file| !converted.files.iter().any(|read| same(file, read))) {
        return Err(InputError::new(format!("{} does not name this file", config.name))
            .fix("leave it out")
            .within(stray.display()));
    }
    let model = Model::build(&Source::from_text(&config.name, &to_text(&converted.scenario))?)?;
    let mut batch = Batch::sparing(converted.files.iter().map(PathBuf::as_path));
    batch.check(out)?;
    if out.exists() && !TextFile::read(out).is_ok_and(|old| old.text.is_empty() || old.text.starts_with(HEADING)) {
        return Err(InputError::new(format!("{} exists, and is not from an earlier import", out.display()))
            .fix("choose another name with --out"));
    }
    for path in converted.scenario.traffic.iter_mut().flatten().filter_map(|traffic| traffic.path.as_mut()) {
        path.0 = relative(Path::new(&path.0), folder_of(out));
    }
    let notes: String = converted.notes.iter().map(|note| format!("# {note}\n")).collect();
    batch.add_text(out.to_owned(), &format!("{HEADING}{notes}\n{}", to_text(&converted.scenario)))?;
    batch.commit()?;
    Ok(Imported { model, notes: converted.notes })
}

const HEADING: &str = "# Written by `rdmasim import`.\n";
