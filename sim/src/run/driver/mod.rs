//! Drives an engine from one checkpoint to the next, and reads the probes at each.
//!
//! Checkpoints fall at fixed simulated times, so neither the shards nor a caller's steps ever show in a result.

mod finish;

use std::sync::atomic::Ordering;

use super::{Control, END_OF_TIME, Outcome, Progress, host_mut, hosts};
use crate::arrivals::{Arrivals, OpenLoop};
use crate::engine::Engine;
use crate::nic::Host;
use crate::probes::{ActivityMeter, Deadlock, DeadlockDetector, Sampler};
use crate::setup::{Limits, World};
use crate::skip::{Leap, Skipper, Stage};
use crate::units::{Span, Time};

/// Well under any usual ACK timeout, so that a deadlock is seen before its flows fail.
const DEADLOCK_CHECK_PERIOD: Span = Span::from_micros(2048);
const NARROWEST_BIN: Span = Span::from_nanos(125);

#[derive(Clone)]
pub(super) struct Driver<'w, E> {
    engine: E,
    world: &'w World,
    limits: Limits,
    /// On the run's clock, which is ahead of the engine's by `skipped`.
    now: Time,
    skipped: Span,
    arrivals: Arrivals,
    skipper: Option<Skipper>,
    sampler: Sampler<'w>,
    activity: Option<ActivityMeter<'w>>,
    delivered_in_warmup: Vec<u64>,
    detector: DeadlockDetector,
    next_deadlock_check: Time,
    next_reroute: Time,
    passing_deadlock: Option<(Time, Deadlock)>,
    /// How and when the run ended, once it has.
    ending: Option<(Outcome, Time)>,
}

/// When each probe is next read.
#[derive(Clone, Copy)]
struct Due {
    bin_end: Time,
    warmup_end: Time,
    activity: Time,
    skipper: Time,
}

/// A power of two of microseconds, so that bins end where windows of the usual lengths do.
fn first_bin_width(limits: &Limits) -> Span {
    let wanted = limits.shortest_run.0.min(limits.duration.unwrap_or(END_OF_TIME).0) / 64;
    let widths = (0..12).map(|doublings| NARROWEST_BIN.0 << doublings);
    widths.take_while(|width| *width <= wanted).last().map_or(NARROWEST_BIN, Span)
}

impl<'w, E: Engine<'w>> Driver<'w, E> {
    pub fn new(mut engine: E, world: &'w World, open_loops: Vec<OpenLoop>, limits: Limits) -> Self {
        for id in 0..world.nodes.len() as u32 {
            let events = engine.node(id).first_events(world, id);
            events.into_iter().for_each(|event| engine.schedule(event));
        }
        let end = limits.duration.unwrap_or(END_OF_TIME);
        let mut arrivals = Arrivals::new(world, open_loops, limits.warmup, end);
        arrivals.draw(&mut engine, world, Time::ZERO, Span::ZERO);
        Driver {
            arrivals,
            skipper: limits.skipping.clone().map(|rules| Skipper::new(world, &limits, rules, end)),
            skipped: Span::ZERO,
            sampler: Sampler::new(&mut engine, world, first_bin_width(&limits)),
            activity: ActivityMeter::new(world),
            engine,
            world,
            limits,
            now: Time::ZERO,
            delivered_in_warmup: Vec::new(),
            detector: DeadlockDetector::default(),
            next_deadlock_check: Time::ZERO,
            next_reroute: world.faults.reroutes.first().map_or(Time::NEVER, |change| change.0),
            passing_deadlock: None,
            ending: None,
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.ending.as_ref().map(|(outcome, _)| outcome)
    }

    pub fn can_clone(&self) -> bool {
        hosts(&self.engine, self.world).all(Host::can_clone)
    }

    pub fn engine(&self) -> &E {
        &self.engine
    }

    pub fn digests(&self) -> Vec<u64> {
        (0..self.world.nodes.len() as u32).map(|node| self.engine.digest(node)).collect()
    }

    fn time_limit(&self) -> Time {
        let of_packets = self.limits.most_packet_time.map_or(Time::NEVER, |time| self.date_of(time));
        self.limits.duration.unwrap_or(END_OF_TIME).min(of_packets)
    }

    fn progress(&self) -> Progress {
        let delivered_bytes = self.sampler.series.delivered.iter().filter_map(|totals| totals.last()).sum();
        Progress::at(self.now, delivered_bytes)
    }

    /// On the packet clock.
    fn engine_now(&self) -> Time {
        self.now - self.skipped
    }

    fn date_of(&self, time: Time) -> Time {
        Time(time.0.saturating_add(self.skipped.0))
    }

    pub fn run_until(&mut self, time: Time, control: &Control) {
        while self.ending.is_none() && self.now < time {
            let due = self.schedule_probes();
            let probes = [due.bin_end, due.warmup_end, due.activity, due.skipper, self.next_deadlock_check];
            let checkpoint = probes.into_iter().fold(self.time_limit(), Time::min);
            // A run that has begun stops where it stands, so that it can be observed at any time.
            if self.now == Time::ZERO || !control.stop.load(Ordering::Relaxed) {
                self.run_packets(checkpoint.min(time), control);
            }
            if self.now == checkpoint || self.must_stop(control) {
                self.checkpoint(due, control);
            }
        }
    }

    /// Runs the engine to a date, or until it is stopped, and draws arrivals on the way.
    fn run_packets(&mut self, date: Time, control: &Control) {
        loop {
            let draw_at = self.date_of(self.arrivals.next_draw);
            let until = draw_at.min(date).min(self.next_reroute);
            self.now = self.engine.run_until(until - self.skipped, control.stop) + self.skipped;
            if self.now == self.next_reroute {
                self.carry_new_routes();
            }
            if self.now == draw_at {
                self.collect_samples();
                let now = self.engine_now();
                self.arrivals.draw(&mut self.engine, self.world, now, self.skipped);
                self.activity.iter_mut().for_each(|meter| meter.note_closed(&mut self.engine));
            }
            if self.now == date || self.must_stop(control) {
                return;
            }
        }
    }

    /// The switches change their routes at this instant, before any frame of it arrives. What packets carry must agree.
    fn carry_new_routes(&mut self) {
        let (routes, next) = self.world.routes_at(self.now);
        self.next_reroute = next;
        self.engine.forget_routes();
        (0..self.world.host_count() as u32).for_each(|id| host_mut(&mut self.engine, id).carry(routes));
    }

    fn is_overwhelmed(&self) -> bool {
        self.limits.most_under_way.is_some_and(|most| self.arrivals.under_way > most)
    }

    fn must_stop(&self, control: &Control) -> bool {
        control.stop.load(Ordering::Relaxed) || self.is_overwhelmed()
    }

    fn collect_samples(&mut self) {
        let skipper = &mut self.skipper;
        self.arrivals
            .collect(&mut self.engine, self.world, |sample| skipper.iter_mut().for_each(|it| it.on_sample(sample)));
    }

    fn schedule_probes(&mut self) -> Due {
        if self.next_deadlock_check <= self.now {
            let width = self.sampler.series.width;
            self.next_deadlock_check = self.now + (width * 8).min(DEADLOCK_CHECK_PERIOD).max(Span(width.0 / 16));
        }
        Due {
            bin_end: self.sampler.series.next_bin_end(),
            warmup_end: if self.limits.warmup > self.now { self.limits.warmup } else { Time::NEVER },
            activity: self.activity.as_ref().map_or(Time::NEVER, ActivityMeter::next_reading),
            skipper: self.skipper.as_ref().map_or(Time::NEVER, |skipper| self.date_of(skipper.due)),
        }
    }

    fn checkpoint(&mut self, due: Due, control: &Control) {
        let now = self.engine_now();
        self.collect_samples();
        if self.now == due.warmup_end {
            self.sampler.end_warmup(&mut self.engine, now);
            self.arrivals.end_warmup(&mut self.engine);
            let endpoints = hosts(&self.engine, self.world).flat_map(Host::endpoint_totals);
            self.delivered_in_warmup = endpoints.map(|totals| totals.delivered).collect();
        }
        self.ending = self.find_ending(control);
        if self.ending.is_some() {
            if self.now + self.sampler.series.width > due.bin_end {
                self.sampler.end_bin(&mut self.engine, now);
            }
            return;
        }
        self.read_probes(due, control);
        if self.now == due.skipper
            && let Driver { skipper: Some(skipper), engine, world, sampler, activity, .. } = self
            && let Some(leap) = skipper.look(&mut Stage { engine, world, sampler, activity: activity.as_mut() }, now)
        {
            self.jump(leap, control);
        }
    }

    fn read_probes(&mut self, due: Due, control: &Control) {
        let now = self.engine_now();
        if self.now == due.bin_end {
            self.sampler.end_bin(&mut self.engine, now);
        }
        if let Some(meter) = self.activity.as_mut().filter(|_| self.now == due.activity) {
            meter.read(&mut self.engine, now, self.now);
        }
        self.sampler.series.coarsen_if_full();
        (control.on_progress)(self.progress());
    }

    /// Moves the run's clock on while the engine's stands still. The probes are read on the way, as they always are.
    fn jump(&mut self, mut leap: Leap<'w>, control: &Control) {
        let now = self.engine_now();
        let start = self.now;
        let end = start + leap.cut.length;
        let timed =
            self.activity.as_mut().and_then(|meter| meter.begin_jump(&mut self.engine, now, start, leap.is_level()));
        while self.now < end {
            let due = self.schedule_probes();
            self.now = end.min(due.bin_end).min(due.activity);
            self.skipped = self.now - now;
            let Driver { engine, world, sampler, activity, .. } = self;
            leap.advance(&mut Stage { engine, world, sampler, activity: activity.as_mut() }, self.now - start);
            self.read_probes(due, control);
        }
        if let Some((meter, timed)) = self.activity.as_mut().zip(timed) {
            meter.end_jump(timed, &mut self.engine, now, end);
        }
        self.engine.set_skipped(self.skipped);
        self.arrivals.skip(now, self.skipped);
        self.skipper.as_mut().expect("it made the leap").land(leap, &mut self.engine, self.world, now);
    }

    /// When a program ended the run, or else when the last program finished, if all have.
    fn finished_at(&self) -> Option<Time> {
        let all = || hosts(&self.engine, self.world);
        let ended_at = all().filter_map(|host| host.ended_run_at).min();
        ended_at
            .or_else(|| all().try_fold(self.arrivals.finished_at()?, |last, host| Some(last.max(host.finished_at()?))))
    }

    /// A deadlock that ends the run. One that something will break is noted, and passed over.
    fn find_deadlock(&mut self, is_last_checkpoint: bool) -> Option<Deadlock> {
        if !is_last_checkpoint && self.now != self.next_deadlock_check {
            return None;
        }
        let deadlock = self.detector.look(&self.engine, self.world, self.engine_now(), is_last_checkpoint)?;
        if is_last_checkpoint || !deadlock.will_be_broken(self.world, self.now) {
            return Some(deadlock);
        }
        self.passing_deadlock.get_or_insert((self.now, deadlock));
        None
    }

    fn find_ending(&mut self, control: &Control) -> Option<(Outcome, Time)> {
        let finished_at = self.finished_at();
        let is_out_of_time = self.now == self.time_limit();
        let is_idle = self.engine.is_idle() && !self.arrivals.has_more();
        if let Some(deadlock) = self.find_deadlock(is_out_of_time || finished_at.is_some() || is_idle) {
            Some((Outcome::Deadlock(deadlock), self.now))
        } else if let Some(finished_at) = finished_at {
            Some((Outcome::Completed, finished_at))
        } else if is_out_of_time {
            Some((Outcome::TimeLimit, self.now))
        } else if control.stop.load(Ordering::Relaxed) {
            Some((Outcome::Interrupted, self.now))
        } else if self.is_overwhelmed() {
            Some((Outcome::Overwhelmed, self.now))
        } else {
            is_idle.then(|| (Outcome::Deadlock(Deadlock { cycle: Vec::new() }), self.now))
        }
    }
}
