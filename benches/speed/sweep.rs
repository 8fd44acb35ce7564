//! What a second core and a full store save a sweep. These are wall times, so the machine must be otherwise idle.

use std::path::Path;

use crate::{Result, measure, median};

pub const NAME: &str = "sweep";
const GRID: &str = "sweep incast --vary traffic.incast.size=40MB,50MB --vary congestion.algorithm=none,dcqcn --seeds 6";
const LEAST_GAIN: f64 = 1.8;
const MOST_FOR_A_REPEAT: f64 = 0.05;

/// Prints a table, and fails if a limit is passed.
pub fn table(rounds: u16) -> Result<()> {
    let round = |_| {
        let scratch = tempfile::tempdir()?;
        let seconds = |threads: u8| -> Result<f64> {
            let arguments = format!("{GRID} --quiet --threads {threads} --out on-{threads}");
            Ok(measure(Path::new(env!("CARGO_BIN_EXE_rdmasim")), &arguments, scratch.path())?.0.wall_seconds)
        };
        let (one, two, again) = (seconds(1)?, seconds(2)?, seconds(2)?);
        Ok([one, two, one / two, again / two])
    };
    let times = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
    let [one, two, gain, repeat] = [0, 1, 2, 3].map(|column| median(times.iter().map(|time| time[column])));
    println!("\n| Case | One thread, s | Two threads, s | Gain | Repeated |\n|---|--:|--:|--:|--:|");
    println!("| {NAME} | {one:.2} | {two:.2} | {gain:.2} | {:.1}% |", repeat * 100.0);
    if gain < LEAST_GAIN || repeat > MOST_FOR_A_REPEAT {
        let most = MOST_FOR_A_REPEAT * 100.0;
        return Err(format!("two threads must gain {LEAST_GAIN} times, and a repeat cost under {most}%").into());
    }
    Ok(())
}
