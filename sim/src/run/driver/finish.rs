//! The end of a run: its last readings, and the time past its limit in which arrivals are followed to their ends.

use std::sync::atomic::Ordering;

use super::Driver;
use crate::engine::Engine;
use crate::nic::{Host, Record};
use crate::run::{Control, Observations, Outcome, Progress, host_mut, hosts};
use crate::skip::{date_of, weight_at};
use crate::units::{Span, Time};

const SHORTEST_STEP: Span = Span::from_micros(10);
/// A step is this share of the time followed so far, which bounds what is simulated in vain.
const STEP_IS_ONE_IN: u64 = 16;

impl<'w, E: Engine<'w>> Driver<'w, E> {
    /// Simulates the rest of the run, and takes the probes' readings. Call it once.
    pub fn finish(&mut self, control: &Control) -> Observations {
        self.run_until(Time::NEVER, control);
        let (outcome, end) = self.ending.clone().expect("a run ends by its time limit at the latest");
        let now = self.engine_now();
        let Driver { ref mut engine, world, now: date, .. } = *self;
        let tapped = world.tap.iter().flat_map(|rules| &rules.ports);
        let mut seen = Observations {
            outcome,
            end,
            followed: Span::ZERO,
            passing_deadlock: self.passing_deadlock.take(),
            records: Vec::new(),
            arrivals: Vec::new(),
            endpoints: hosts(engine, world).flat_map(Host::endpoint_totals).collect(),
            reconnects: hosts(engine, world).map(|host| host.reconnects).sum(),
            delivered_in_warmup: std::mem::take(&mut self.delivered_in_warmup),
            activity: self.activity.take().map(|meter| meter.finish(engine, now, date)),
            recordings: tapped.map(|&(node, port)| engine.node(node).link(port).recording(now)).collect(),
            ports: self.sampler.totals(engine, now),
            series: self.sampler.take_series(),
            erratic_at: self.skipper.as_ref().and_then(|skipper| skipper.erratic_at),
            cuts: self.skipper.take().map(|skipper| skipper.cuts).unwrap_or_default(),
        };
        self.arrivals.reach_limit(engine, date);
        if seen.outcome == Outcome::TimeLimit {
            self.follow(control);
            seen.followed = self.now - end;
            if self.now > end && control.stop.load(Ordering::Relaxed) {
                seen.outcome = Outcome::Interrupted;
            }
        }
        let (requests, arrivals) = self.arrivals.finish(&mut self.engine, world);
        seen.records = hosts(&self.engine, world).flat_map(Host::records).copied().collect();
        let fixed_records = seen.records.len();
        seen.records.extend(requests);
        seen.arrivals = arrivals;
        account_for_jumps(&mut seen, fixed_records);
        seen
    }

    fn awaits_samples_before(&mut self, limit: Time) -> bool {
        let mut all = 0..self.world.host_count() as u32;
        all.any(|id| host_mut(&mut self.engine, id).samples().open().any(|sample| sample.record.start < limit))
    }

    /// Goes on until the arrivals and requests that were under way have ended. The slowest are the likeliest to be
    /// under way at any instant, so leaving them out would trim the tail.
    fn follow(&mut self, control: &Control) {
        let limit = self.progress();
        let latest = limit.now + self.limits.follow_for;
        while self.now < latest && !self.engine.is_idle() && !self.must_stop(control) {
            if !self.awaits_samples_before(limit.now) {
                break;
            }
            let step = SHORTEST_STEP.max(Span((self.now - limit.now).0 / STEP_IS_ONE_IN));
            self.run_packets(latest.min(self.now + step), control);
            self.collect_samples();
            (control.on_progress)(Progress { now: self.now, ..limit });
        }
    }
}

/// Puts what devices have timed on the run's clock, and weights the samples that stand for skipped ones.
fn account_for_jumps(seen: &mut Observations, fixed_records: usize) {
    let cuts = &seen.cuts[..];
    if cuts.is_empty() {
        return;
    }
    let samples = seen.records[fixed_records..].iter_mut().chain(seen.arrivals.iter_mut().map(|(record, _)| record));
    for Record { time, weight, .. } in samples.filter(|record| record.time != Time::NEVER) {
        *weight *= weight_at(cuts, *time);
    }
    let ephemeral = seen.arrivals.iter_mut().flat_map(|(_, flow)| &mut flow.totals);
    let deliveries = seen.endpoints.iter_mut().chain(ephemeral).map(|totals| &mut totals.last_delivery);
    let of_ports = seen.ports.iter_mut().flatten().flat_map(|port| {
        let holds = port.holds.iter_mut().flat_map(|hold| [&mut hold.from, &mut hold.until]);
        holds.chain(port.trips.iter_mut().flat_map(|trip| [&mut trip.from, &mut trip.until]))
    });
    deliveries.chain(of_ports).for_each(|time| *time = date_of(cuts, *time));
}
