//! Whether the arrivals and requests that ended in a window are a fair sample of those that follow.

use statrs::statistics::Statistics;

use super::{Connections, Doubt, Judge, OF_STATED_ERROR, WAITS_OF_A_WINDOW, require};
use crate::engine::Engine;
use crate::run::host_mut;
use crate::skip::SampledLoad;
use crate::skip::histogram::Histogram;
use crate::skip::trend::Trend;

/// Ten of them lie above the 99th percentile.
const FEWEST_SAMPLES: u64 = 1000;
/// The root of the samples in a window is this many times the deviation of their backlog.
const ROOTS_OF_A_SWING: f64 = 10.0;
/// The share by which a backlog may change, and the share of the line rate by which controllers may.
const LEVEL_ERROR: f64 = 0.1;

impl Judge<'_> {
    /// Returns the error of the load's percentiles.
    pub(super) fn samples<'w>(
        &self,
        engine: &mut impl Engine<'w>,
        load: &SampledLoad,
        connections: Connections,
    ) -> Result<f64, Doubt> {
        let window = self.window;
        let traffic = usize::from(load.traffic);
        let mut times = Histogram::default();
        window.batches.iter().for_each(|batch| times.absorb(&batch.times[traffic]));
        let failures = Trend::of(window.series(|batch| batch.failures[traffic]));
        let backlog = Trend::of(window.series(|batch| batch.backlog[traffic]));
        let is_on = self.date < load.during.end;
        if !is_on && backlog.mean == 0.0 && times.count == 0 {
            return Ok(0.0);
        }

        let began = self.date - self.window_length();
        let mut is_any_stuck = false;
        for id in 0..self.world.host_count() as u32 {
            let mut open = host_mut(engine, id).samples().open();
            is_any_stuck |= open.any(|sample| sample.traffic == load.traffic && sample.record.start < began);
        }
        let has_cause = connections.any_silent || self.world.faults.changes.first().is_some_and(|first| *first < began);
        require(!is_any_stuck || (has_cause && !load.is_open_loop), Doubt::Drifting)?;
        require(times.longest <= self.window_length(), Doubt::Drifting)?;
        let is_at_rest = times.count == 0 && (!load.is_open_loop || failures.mean > 0.0);
        let all_are_stuck = is_any_stuck || backlog.mean == 0.0;
        self.is_common(failures)?;
        if is_at_rest && all_are_stuck {
            return Ok(0.0);
        }

        require(times.count >= FEWEST_SAMPLES, Doubt::Noisy)?;
        require(self.window_length().0 as f64 >= WAITS_OF_A_WINDOW * times.percentile(0.99), Doubt::Noisy)?;
        require(backlog.drift(self.reach()) <= LEVEL_ERROR * backlog.mean, Doubt::Drifting)?;
        // A queue that is offered all it can carry, or more, wanders by about the root of its arrivals.
        let swing = window.series(|batch| batch.backlog[traffic]).std_dev();
        require(!load.is_open_loop || ROOTS_OF_A_SWING * swing <= (times.count as f64).sqrt(), Doubt::Noisy)?;
        let throttle = Trend::of(window.series(|batch| batch.throttle[traffic]));
        require(throttle.drift(self.reach()) <= LEVEL_ERROR, Doubt::Drifting)?;
        Ok(self.percentile(&times, traffic, 0.5)?.max(self.percentile(&times, traffic, 0.99)?))
    }

    /// The error in the share of the samples that lie above a percentile gives the error in that (Woodruff, 1952).
    fn percentile(&self, times: &Histogram, traffic: usize, share: f64) -> Result<f64, Doubt> {
        let value = times.percentile(share);
        let of_a_batch = times.count as f64 / self.window.batches.len() as f64;
        let excess = |own: &Histogram| (own.above(value) - (1.0 - share) * own.count as f64) / of_a_batch;
        let above = Trend::of(self.window.series(|batch| excess(&batch.times[traffic])));
        let off_by = |error: f64| {
            let ends = [share - error, share + error].map(|share| times.percentile(share));
            (value - ends[0]).max(ends[1] - value) / value
        };
        let allowed = OF_STATED_ERROR * self.rules.percentile_error;
        require(off_by(above.drift(self.reach())) <= allowed, Doubt::Drifting)?;
        let error = off_by(above.noise(self.reach()));
        require(error <= allowed, Doubt::Noisy).map(|()| error)
    }
}
