//! What calibrating four sweeps costs, beside one bandwidth sweep.

use std::fs;
use std::path::Path;

use crate::{Result, measure, median};

pub const NAME: &str = "calibration";
const PAIR: &str = "topology.kind = 'direct'
links.host.rate = '200Gbps'
nic = { model = 'connectx-6', mtu = 1500 }";
/// The host that makes the sweeps, which the fit has to find.
const HOST: &str = "--set nic.latency=1.2us --set nic.pcie_latency=400ns --set nic.staging_rate=40Gbps \
                    --set nic.post_write=350ns --set nic.post_read=400ns --set nic.read_rate=120Gbps";
const MOST_SWEEPS: f64 = 500.0;
const MOST_SECONDS: f64 = 60.0;

/// Prints a table, and fails if a limit is passed.
pub fn table(rounds: u16) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (program, folder) = (Path::new(env!("CARGO_BIN_EXE_rdmasim")), scratch.path());
    let run = |arguments: &str| measure(program, &format!("{arguments} --threads 1"), folder);
    fs::write(folder.join("pair.toml"), PAIR)?;
    let sweep = |test: &str| Ok(run(&format!("perftest pair.toml {test} -a {HOST}"))?.1);
    let sweeps = ["write_lat", "read_lat", "write_bw", "read_bw"].into_iter().map(sweep).collect::<Result<String>>()?;
    fs::write(folder.join("sweeps.txt"), sweeps)?;
    let round = |_| {
        let one = run("perftest pair.toml write_bw -a")?.0.cpu_seconds;
        let fit = run("calibrate pair.toml sweeps.txt --out fitted.toml")?.0.cpu_seconds;
        Ok([one, fit, fit / one])
    };
    let costs = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
    let [one, fit, ratio] = [0, 1, 2].map(|column| median(costs.iter().map(|cost| cost[column])));
    println!("| Case | One sweep, CPU s | Calibration, CPU s | Ratio |\n|---|--:|--:|--:|");
    println!("| {NAME} | {one:.3} | {fit:.2} | {ratio:.0} |");
    if ratio > MOST_SWEEPS || fit > MOST_SECONDS {
        return Err(format!("calibration may cost at most {MOST_SWEEPS} sweeps and {MOST_SECONDS} s").into());
    }
    Ok(())
}
