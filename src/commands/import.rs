use std::path::PathBuf;

use rdmasim_experiments::Result;
use rdmasim_experiments::results::counted;
use rdmasim_experiments::study::import::{Imported, import};
use serde_json::json;

use super::Status;
use crate::options::Printing;

/// Turns another tool's files into a scenario
#[derive(clap::Args)]
pub struct Args {
    /// The config.txt of the HPCC ns-3 simulator, which names its topology and flows
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The scenario to write
    #[arg(long, value_name = "SCENARIO.toml")]
    out: PathBuf,
    #[command(flatten)]
    printing: Printing,
}

pub fn execute(args: Args) -> Result<Status> {
    let Imported { model, notes } = import(&args.files, &args.out)?;
    notes.iter().for_each(|note| args.printing.note(format_args!("note: {note}")));
    let (wiring, flows) = (&model.design.fabric.wiring, model.design.workload.flows.len() as u64);
    let (hosts, switches, links) = (wiring.host_count(), wiring.switch_count(), wiring.link_count());
    let document = json!({ "hosts": hosts, "switches": switches, "links": links, "flows": flows, "notes": notes });
    args.printing.answer(&document, || {
        let (out, switches) =
            (args.out.display(), format!("{switches} switch{}", if switches == 1 { "" } else { "es" }));
        let (hosts, links, flows) =
            (counted(hosts.into(), "host"), counted(links.into(), "link"), counted(flows, "flow"));
        format!("Wrote {out}: {hosts}, {switches}, {links} and {flows}.\nNext: rdmasim run {out}\n")
    });
    Ok(Status::Ran)
}
