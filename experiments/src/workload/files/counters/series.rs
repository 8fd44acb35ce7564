//! From one column's readings to rates.

use super::columns::{Meaning, Measure};
use crate::{InputError, Result};

/// Seconds and value, in order of time.
pub(super) type Readings = Vec<(f64, u64)>;

#[derive(Default)]
pub(super) struct Breaks {
    pub wraps: u64,
    pub resets: u64,
}

/// Nearest rank.
pub(super) fn percentile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.get(((values.len() as f64 * share - 1e-9).ceil() as usize).max(1) - 1).copied()
}

pub(super) fn usual_step(readings: &Readings) -> Option<f64> {
    percentile(readings.windows(2).map(|two| two[1].0 - two[0].0).collect(), 0.5)
}

/// Settles what the heading leaves open. A counter seldom falls, and then far; amounts fall about as often as they rise.
pub(super) fn meaning<'a>(measure: &Measure, ports: impl Iterator<Item = &'a Readings>) -> Result<Meaning> {
    let (mut moves, mut falls, mut slight_falls) = (0, 0, 0);
    for (before, after) in ports.flat_map(|port| port.windows(2)).map(|two| (two[0].1, two[1].1)) {
        moves += u64::from(after != before);
        falls += u64::from(after < before);
        slight_falls += u64::from(after < before && after > before / 2);
    }
    let rises = falls * 20 <= moves || (slight_falls == 0 && falls * 3 <= moves);
    match &measure.meaning {
        Meaning::Counter | Meaning::Unstated if rises => Ok(Meaning::Cumulative),
        Meaning::Unstated if falls * 4 >= moves => Ok(Meaning::PerInterval),
        Meaning::Counter | Meaning::Unstated => Err(InputError::new(format!(
            "`{}` falls in {falls} of {moves} steps, so it could be an amount for each interval or a counter that wraps",
            measure.heading
        ))
        .fix("add `delta` or `cumulative` to its heading; a 32-bit counter is too short for a fast link")),
        stated => Ok(stated.clone()),
    }
}

/// In counts a second.
pub(super) fn rates(readings: &Readings, meaning: &Meaning, breaks: &mut Breaks) -> Vec<f64> {
    let values = readings.iter().map(|reading| reading.1 as f64);
    match meaning {
        Meaning::Rate(_) => values.collect(),
        // A missed poll lengthens the step to the next row, but not the interval that the row counts.
        Meaning::PerInterval => usual_step(readings).map_or(Vec::new(), |step| values.map(|it| it / step).collect()),
        _ => differences(readings, breaks),
    }
}

/// A fall is a wrap if the rate that this implies is like the port's others. Otherwise its interval says nothing.
fn differences(readings: &Readings, breaks: &mut Breaks) -> Vec<f64> {
    let top = if readings.iter().all(|reading| reading.1 <= u32::MAX.into()) { u32::MAX.into() } else { u64::MAX };
    let rate = |two: &[(f64, u64)]| (two[1].1.wrapping_sub(two[0].1) & top) as f64 / (two[1].0 - two[0].0);
    // InfiniBand's counters stop at their top.
    let (rising, fallen): (Vec<_>, Vec<_>) =
        readings.windows(2).partition(|two| two[0].1 <= two[1].1 && two[1].1 < top);
    let mut rates = Vec::from_iter(rising.into_iter().map(rate));
    let fastest = rates.iter().copied().fold(0.0, f64::max);
    for two in fallen {
        if two[1].1 < top && rate(two) <= 2.0 * fastest {
            breaks.wraps += 1;
            rates.push(rate(two));
        } else {
            breaks.resets += 1;
        }
    }
    rates
}
