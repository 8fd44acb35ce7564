//! The result folder.

use std::path::{Path, PathBuf};

use rdmasim_topologies::text::TextFile;

use super::capture::{PCAP_FILE, TRACE_FILE};
use super::{Run, Summary, tables};
use crate::model::Design;
use crate::output::{Batch, check_earlier_result, claim_folder, json, not_an_earlier_result};
use crate::scenario::to_text;
use crate::{Result, report};

const FILES: [&str; 9] = [
    "summary.json",
    "flows.csv",
    "ports.csv",
    "series.csv",
    "scenario.toml",
    "report.html",
    "inputs",
    TRACE_FILE,
    PCAP_FILE,
];

/// What requirements, seeds and sensitivity add to it.
pub(crate) const ANSWER_FILES: [&str; 2] = ["study.json", "study.html"];

/// The files that an earlier run's questions left in a folder, which a new run outdates.
pub(crate) fn earlier_answers(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_ours =
        folder.join(ANSWER_FILES[0]).exists() && check_earlier_result(folder, ANSWER_FILES[0], "seeds").is_ok();
    ANSWER_FILES.iter().filter(move |_| is_ours).map(|name| folder.join(name))
}

/// Many tools write a file of this name.
fn is_foreign_summary(path: &Path) -> bool {
    let summary = TextFile::read(path).ok().and_then(|file| serde_json::from_str::<serde_json::Value>(&file.text).ok());
    path.exists() && !summary.is_some_and(|summary| summary["format"].is_u64() && summary["simulated_us"].is_number())
}

impl Design {
    /// Makes the folder for this scenario's results, so that a bad choice is known before a long run.
    pub fn claim_folder(&self, out: Option<&Path>) -> Result<PathBuf> {
        let batch = Batch::sparing(self.input_paths());
        let mut names = FILES.into_iter().chain(self.inputs.files.iter().map(|input| input.saved_as.as_str()));
        out.map_or(Ok(()), |out| names.try_for_each(|name| batch.check(&out.join(name))))?;
        if let Some(out) = out.filter(|out| is_foreign_summary(&out.join(FILES[0]))) {
            return Err(not_an_earlier_result(out, FILES[0]));
        }
        claim_folder(out, self.name(), &FILES)
    }
}

impl Run {
    pub fn save(&self, summary: &Summary, folder: &Path) -> Result<()> {
        self.stage(summary, folder)?.commit()
    }

    /// Writes every file, and puts none in its place yet.
    pub(crate) fn stage(&self, summary: &Summary, folder: &Path) -> Result<Batch> {
        let (mut batch, timeline) = (Batch::sparing(self.design.input_paths()), self.timeline());
        for input in &self.design.inputs.files {
            batch.add_text(folder.join(&input.saved_as), &input.file.text)?;
        }
        batch.add_text(folder.join("scenario.toml"), &to_text(&self.design.scenario))?;
        batch.add(folder.join("flows.csv"), |out| self.write_flows(out))?;
        batch.add(folder.join("ports.csv"), |out| self.write_ports(out))?;
        batch.add(folder.join("series.csv"), |out| tables::write_series(&timeline, out))?;
        batch.add_text(folder.join("report.html"), &report::of_run(self, summary, &timeline))?;
        self.add_capture(&mut batch, folder)?;
        batch.add_text(folder.join("summary.json"), &json(summary))?;
        earlier_answers(folder).for_each(|path| batch.remove(path));
        Ok(batch)
    }
}
