//! Whether single flows have shown their rates.

use statrs::statistics::Statistics;

use super::{Doubt, Judge, OF_STATED_ERROR, require};
use crate::engine::Engine;
use crate::run::host_mut;
use crate::skip::ramp::Ramps;
use crate::skip::trend::Trend;
use crate::skip::watched::WatchedFlow;
use crate::skip::window::goodput;

/// A flow that has heard of fewer marks than this, but of some, has not shown how it swings.
const FEWEST_CNPS: u64 = 8;
/// The share by which the rates of single flows may be off, on average over their bytes.
const FLOW_ERROR_OVER_TOTAL: f64 = 5.0;

impl Judge<'_> {
    /// The greatest share of a traffic, by flows or by bytes, that has heard of marks in the window or is still slowed by
    /// earlier ones. It is all of them if no flow has, since the marks then have some other effect or none yet.
    pub(super) fn throttled_share<'w>(&self, engine: &mut impl Engine<'w>) -> f64 {
        // For each traffic, the count and the rate of its throttled flows, and then of all.
        let mut sums = vec![[[0.0; 2]; 2]; self.world.traffic_count];
        for (nth, flow) in self.window.flows.iter().enumerate() {
            let is_throttled = flow.cnps_since(engine, self.world) > 0 || flow.recovering_rate.is_some();
            let rate = self.window.mean(|batch| batch.flows[nth]);
            let own = &mut sums[usize::from(self.world.connection(flow.issuer).traffic)];
            for [count, total] in &mut own[usize::from(!is_throttled)..] {
                *count += 1.0;
                *total += rate;
            }
        }
        // A traffic with no flows or no bytes gives NaN, which `max` passes over.
        let shares = sums.iter().flat_map(|[throttled, all]| [throttled[0] / all[0], throttled[1] / all[1]]);
        Some(shares.fold(0.0, f64::max)).filter(|share| *share > 0.0).unwrap_or(1.0)
    }

    /// The sum of flows that share a link can be steady while their shares are not.
    pub(super) fn flows(&self, ramps: &Ramps) -> Result<(), Doubt> {
        let mut sums = vec![[0.0; 3]; self.world.traffic_count];
        for (nth, flow) in self.window.flows.iter().enumerate().filter(|(nth, _)| !ramps.is_rising(*nth)) {
            let rate = Trend::of(self.window.series(|batch| batch.flows[nth]));
            let [mean, drift, noise] = &mut sums[usize::from(self.world.connection(flow.issuer).traffic)];
            *mean += rate.mean;
            *drift += rate.drift(self.reach()).min(rate.mean);
            *noise += rate.noise(self.reach()).min(rate.mean);
        }
        let allowed = FLOW_ERROR_OVER_TOTAL * OF_STATED_ERROR * self.rules.goodput_error;
        require(sums.iter().all(|[mean, drift, _]| *drift <= allowed * mean), Doubt::Drifting)?;
        require(sums.iter().all(|[mean, _, noise]| *noise <= allowed * mean), Doubt::Noisy)
    }

    /// Over a long link, TCP's window grows too slowly to show in its goodput, and goes on doing so for minutes.
    pub(super) fn growing_windows<'w>(&self, engine: &mut impl Engine<'w>) -> Result<(), Doubt> {
        let Judge { window, world, .. } = *self;
        let picos = self.window_length().0 as f64;
        let mut gains = vec![0.0; world.traffic_count];
        for flow in window.flows.iter().chain(&window.requests) {
            let Some(growth) = flow.growth_since(engine, world) else { continue };
            let rate = flow.sent_since(engine, world) as f64 / picos;
            // On average over the jump, it has half of what it has by the end.
            gains[usize::from(world.connection(flow.sender).traffic)] +=
                rate * growth * self.length.0 as f64 / picos / 2.0;
        }
        require(self.are_within_error(&gains), Doubt::Drifting)
    }

    /// A flow that has only just begun to wait counts as being answered, so it must have been moving to the last.
    pub(super) fn sudden_stops<'w>(&self, engine: &mut impl Engine<'w>) -> Result<(), Doubt> {
        let Judge { window, world, .. } = *self;
        let last_batch = window.batches.last().expect("a window has batches");
        let has_stopped = |(flow, rate): (&WatchedFlow, &f64)| {
            let since = host_mut(engine, world.endpoints[flow.issuer as usize].host).silent_since(flow.issuer);
            *rate == 0.0 && since.is_some_and(|since| since > window.since)
        };
        require(!window.flows.iter().zip(&last_batch.flows).any(has_stopped), Doubt::Drifting)
    }

    /// A sender whose ACKs are held up goes on sending, and after each timeout sends the same again. A jump does not move it
    /// along its message, so up to a timeout's worth may be counted twice or not at all.
    pub(super) fn unanswered_senders<'w>(&self, engine: &mut impl Engine<'w>) -> Result<(), Doubt> {
        let Judge { window, world, .. } = *self;
        let mut at_stake = vec![0.0; world.traffic_count];
        for flow in &window.flows {
            let end = world.endpoints[flow.sender as usize];
            let Some(since) = host_mut(engine, end.host).silent_since(flow.sender) else { continue };
            let last_delivery = host_mut(engine, end.peer_host).totals(end.peer).last_delivery;
            let gets_through = last_delivery.since(since) * 4 > self.rules.shortest_calm;
            if gets_through && (flow.moved_since(engine, world) > 0 || flow.has_resent_since(engine, world)) {
                let profile = world.connection(flow.sender);
                let bytes = flow.ceiling(world) * profile.reliability.ack_timeout.0 as f64;
                at_stake[usize::from(profile.traffic)] += bytes;
            }
        }
        let allowed = OF_STATED_ERROR * self.rules.goodput_error;
        let mut of_traffics = at_stake.into_iter().zip(goodput(engine, world));
        require(of_traffics.all(|(at_stake, delivered)| at_stake <= allowed * delivered), Doubt::Drifting)
    }

    /// Whether each traffic's goodput may be off by so much.
    pub(super) fn are_within_error(&self, amounts: &[f64]) -> bool {
        let allowed = OF_STATED_ERROR * self.rules.goodput_error;
        let goodputs = (0..amounts.len()).map(|traffic| self.window.mean(|batch| batch.goodput[traffic]));
        amounts.iter().zip(goodputs).all(|(amount, goodput)| *amount <= allowed * goodput)
    }

    /// A flow that was cut once or twice may be on its way back for good, or be cut as often for ever. All that such
    /// flows could gain or lose by that must lie within their traffic's error.
    pub(super) fn rare_cuts<'w>(&self, engine: &mut impl Engine<'w>) -> Result<(), Doubt> {
        let window = self.window;
        let mut at_stake = vec![0.0; self.world.traffic_count];
        for (nth, flow) in window.flows.iter().enumerate() {
            let cuts = flow.cnps_since(engine, self.world);
            if (1..FEWEST_CNPS).contains(&cuts) {
                let rates = window.series(|batch| batch.flows[nth]);
                // A cut in the first batch shows there only in part.
                let swing = 2.0 * (Statistics::max(rates.clone()) - Statistics::min(rates.clone()));
                let to_gain = (flow.ceiling(self.world) - rates.mean()).max(0.0);
                // How often it is cut is known to one part in the root of the count.
                let error = swing.min(to_gain) / (cuts as f64).sqrt();
                at_stake[usize::from(self.world.connection(flow.issuer).traffic)] += error;
            }
        }
        require(self.are_within_error(&at_stake), Doubt::Noisy)
    }
}
