//! How the cost of an import grows with the number of cables.

use std::fs;
use std::path::Path;

use crate::{Cost, Result, measure, medians};

pub const NAME: &str = "import";
const CABLES: [usize; 2] = [10_000, 100_000];
const MOST_GROWTH: f64 = 12.0;

/// Each leaf has 25 hosts and 25 uplinks, and each spine 50 leaves.
fn cable_table(cables: usize) -> String {
    let row = |cable: usize| match (cable / 50, cable % 50) {
        (leaf, port @ ..25) => format!("leaf{leaf},swp{port},node{cable},ens1,200G,2m\n"),
        (leaf, port) => format!("leaf{leaf},swp{port},spine{},swp{},400G,30m\n", leaf / 50 * 25 + port - 25, leaf % 50),
    };
    format!("from,from port,to,to port,rate,length\n{}", String::from_iter((0..cables).map(row)))
}

/// Prints a table, and fails if the limit is passed.
pub fn table(rounds: u16) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (program, folder) = (Path::new(env!("CARGO_BIN_EXE_rdmasim")), scratch.path());
    let cost = |cables: usize| -> Result<Cost> {
        fs::write(folder.join("plant.csv"), cable_table(cables))?;
        let round = |_| Ok(measure(program, "import plant.csv --out fabric.toml", folder)?.0);
        Ok(medians(&(0..rounds).map(round).collect::<Result<Vec<_>>>()?))
    };
    let costs = [cost(CABLES[0])?, cost(CABLES[1])?];
    println!("\n| Case | Cables | CPU s | Peak MiB |\n|---|--:|--:|--:|");
    for (cables, cost) in CABLES.iter().zip(&costs) {
        println!("| {NAME} | {cables} | {:.3} | {:.0} |", cost.cpu_seconds, cost.peak_mib);
    }
    let [small, large] = costs;
    if (large.cpu_seconds / small.cpu_seconds).max(large.peak_mib / small.peak_mib) > MOST_GROWTH {
        return Err(format!("ten times the cables may cost at most {MOST_GROWTH} times as much").into());
    }
    Ok(())
}
