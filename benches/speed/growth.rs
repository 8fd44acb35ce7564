//! What ten times the simulated time, and ten times the flows, cost.

use crate::cases::{Case, Load};
use crate::{Result, Trial, column_medians};

pub const NAME: &str = "growth";
const MOST_GROWTH: f64 = 11.0;
/// What is named, and a load with a tenth of it and with all of it.
const GROWN: [(&str, [Load; 2]); 3] = [
    ("time, with the same flows", [Load::Permutation { bytes: 10_000_000 }, Load::Permutation { bytes: 100_000_000 }]),
    (
        "flows, in the same time",
        [Load::Poisson { load: 0.04, micros: 2000 }, Load::Poisson { load: 0.4, micros: 2000 }],
    ),
    ("time and flows", [Load::Poisson { load: 0.4, micros: 500 }, Load::Poisson { load: 0.4, micros: 5000 }]),
];

/// Prints a table, and fails if the limit is passed.
pub fn table(rounds: u16) -> Result<()> {
    println!(
        "\n| Ten times the | Flows | CPU s | Growth | Peak MiB | Bytes for each added flow |\n|---|--:|--:|--:|--:|--:|"
    );
    let mut worst = 0.0_f64;
    for (name, loads) in GROWN {
        let [small, large] = loads.map(|load| Trial::of(&Case { name, k: 8, load }));
        let (small, large, mut flows) = (small?, large?, [0; 2]);
        let round = |_| {
            let ((small, few), (large, many)) = (small.run(1)?, large.run(1)?);
            flows = [few.flows.total, many.flows.total];
            Ok([
                small.cpu_seconds,
                large.cpu_seconds,
                large.cpu_seconds / small.cpu_seconds,
                small.peak_mib,
                large.peak_mib,
            ])
        };
        let costs = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
        let [quick, slow, growth, low, high] = column_medians(&costs);
        let ([few, many], added_bytes) = (flows, (high - low) * f64::from(1 << 20));
        let each = if few == many { "-".into() } else { format!("{:.0}", added_bytes / (many - few) as f64) };
        println!(
            "| {name} | {few} to {many} | {quick:.2} to {slow:.2} | {growth:.1} | {low:.0} to {high:.0} | {each} |"
        );
        worst = worst.max(growth);
    }
    if worst > MOST_GROWTH {
        return Err(format!("ten times the work may cost at most {MOST_GROWTH} times the CPU").into());
    }
    Ok(())
}
