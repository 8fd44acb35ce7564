//! Runs that skip time: how far random ones are from packets, and what two large ones cost.

#[path = "../../tests/integration/skipping/draw.rs"]
mod draw;

use std::fs;
use std::path::Path;

use rayon::prelude::*;

use crate::{Result, measure};
use draw::{Difference, Scale};

pub const NAME: &str = "skipping";
const SEEDS: u32 = 60;
const MIXED: Scale = Scale { gbps: 25, most_leaves: 4, millis: 2000 };
const OUTAGES: Scale = Scale { gbps: 10, millis: 4000, ..MIXED };
/// Shares take seconds to average out.
const CONTESTS: Scale = Scale { millis: 6000, ..MIXED };

const STORM: &str = "duration = '10s'
topology = { kind = 'leaf-spine', leaves = 16, spines = 4, hosts_per_leaf = 16 }
links.fabric.rate = '400Gbps'
pfc.watchdog = { detect = '100ms', poll = '100ms', restore = '200ms', ports = 'host-facing' }
traffic = [
    { pattern = 'permutation', max_rate = '50Gbps' },
    { pattern = 'incast', from = ['h17', 'h33', 'h49'], to = 'h0', max_rate = '10Gbps' },
]
fault = [{ name = 'jam', kind = 'pause-storm', host = 'h0', at = '1s', until = '3s' }]";
const MINUTE: &str = "duration = '60s'
warmup = '5ms'
topology = { kind = 'leaf-spine', leaves = 8, spines = 8, hosts_per_leaf = 16 }
traffic = [{ pattern = 'poisson', size = '40KB', load = 0.3 }]";
/// What a loaded second costs in packets is taken from a run of this length.
const SAMPLE_SECONDS: f64 = 0.02;

/// Prints a table of costs and three of errors, and fails if a run is outside the stated errors by more than chance.
pub fn table(_rounds: u16) -> Result<()> {
    costs()?;
    let mixed = errors("scenarios of mixed traffic and faults", |seed| draw::scenario(seed, MIXED));
    let contests = errors("contests for full links", |seed| draw::contest(seed, CONTESTS));
    errors("outages", |seed| draw::outage(seed, OUTAGES)).and(contests).and(mixed)
}

fn errors(family: &str, draw: fn(u64) -> String) -> Result<()> {
    let compare = |seed: u32| {
        let scenario = draw(seed.into());
        let found = draw::run(&scenario, "auto", 1).summary();
        let truth = (!found.method.skipped.is_empty()).then(|| draw::run(&scenario, "packets", 1).summary())?;
        let difference = Difference::of(&found, &truth);
        let is_chance = !difference.is_as_stated() && draw::is_chance(&scenario, &found);
        Some((seed, difference, is_chance, found.method.packet_share))
    };
    let runs: Vec<_> = (0..SEEDS).into_par_iter().with_max_len(1).filter_map(compare).collect();
    let mean_share = runs.iter().map(|run| run.3).sum::<f64>() / runs.len() as f64;
    println!("\n{} of {SEEDS} {family} skipped time, and ran {:.0}% of it in packets.", runs.len(), 100.0 * mean_share);
    println!("\n| Against packets | Median | Worst | Its seed |\n|---|--:|--:|--:|");
    let row = |name: &str, of: fn(&Difference) -> f64| {
        let median = crate::median(runs.iter().map(|run| of(&run.1)));
        let worst = runs.iter().max_by(|one, other| of(&one.1).total_cmp(&of(&other.1)));
        worst.inspect(|run| println!("| {name} | {:.1}% | {:.1}% | {} |", 100.0 * median, 100.0 * of(&run.1), run.0));
    };
    row("Goodput", |difference| difference.goodput);
    row("p99", |difference| difference.p99);
    row("Hosts hit", |difference| difference.hosts_hit);
    row("Longest hit", |difference| difference.longest_hit);
    let (excused, missed): (Vec<&_>, Vec<&_>) = runs.iter().filter(|run| !run.1.is_as_stated()).partition(|run| run.2);
    for (seed, difference, ..) in excused {
        println!("Seed {seed} agrees only with packets whose fault starts a moment later: {difference:?}");
    }
    match &missed[..] {
        [] => Ok(()),
        _ => Err(format!("these are outside the stated errors: {missed:?}").into()),
    }
}

fn costs() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let program = Path::new(env!("CARGO_BIN_EXE_rdmasim"));
    println!("| Case | In packets | CPU s | Peak MiB | Times faster than packets |\n|---|--:|--:|--:|--:|");
    for (name, scenario) in [("Ten seconds on 256 hosts, with a storm", STORM), ("A minute of arrivals", MINUTE)] {
        fs::write(scratch.path().join("case.toml"), scenario)?;
        let run = |more: &str| {
            measure(program, &format!("run case.toml --out result --threads 1 --quiet --json {more}"), scratch.path())
        };
        let (sample, _) = run(&format!("--set engine=packets --set fault=[] --set duration={SAMPLE_SECONDS}s"))?;
        let (cost, printed) = run("")?;
        let summary: rdmasim::Summary = serde_json::from_str(&printed)?;
        let in_packets = sample.cpu_seconds / SAMPLE_SECONDS * summary.simulated_us / 1e6;
        let millis = summary.method.packet_share * summary.simulated_us / 1e3;
        let gain = in_packets / cost.cpu_seconds;
        println!("| {name} | {millis:.0} ms | {:.1} | {:.0} | {gain:.0} |", cost.cpu_seconds, cost.peak_mib);
    }
    Ok(())
}
