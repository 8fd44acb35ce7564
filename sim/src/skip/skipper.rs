//! Decides when to watch a window, and how far to jump once one is steady.

use super::judge::{Doubt, Errors, Judge, OF_STATED_ERROR};
use super::leap::{self, Leap};
use super::precedent::Precedent;
use super::ramp::Ramps;
use super::totals::Counters;
use super::window::{BATCHES, Window, changes, goodput};
use super::{Cut, Skipping, Watch};
use crate::engine::Engine;
use crate::faults::Effect;
use crate::link::LossPattern;
use crate::nic::Sample;
use crate::probes::{ActivityMeter, Sampler, every_port};
use crate::run::hosts;
use crate::setup::{Limits, World};
use crate::units::{Span, Time};

/// A jump ends this share of its window before the next change. The packets in between audit it.
const MARGIN_IS_ONE_IN: u64 = 8;
/// It is longer than the slice of arrivals that has been drawn already, and than most round trips.
const SHORTEST_MARGIN: Span = Span::from_micros(250);
/// A window that has seen too little is tried again after so many more batches.
const BATCHES_BETWEEN_TRIALS: usize = 4;
/// Each window that drifts makes the next longer by this share, until it is longer than any slow swing.
const GROWTH_IS_ONE_IN: u64 = 4;
/// A batch lasts this long for each port and endpoint at least, so that reading them costs little beside the packets.
const FOR_EACH_READING: Span = Span::from_nanos(4);

/// The same for each queue pair that a host has had beyond so many at once, as when arrivals pile up behind a storm. Most
/// of those send nothing, and all are read several times over.
const FOR_EACH_PILED_UP: Span = Span::from_nanos(128);
const USUAL_PAIRS: usize = 256;
/// After this long, the readings of hosts are a millisecond apart.
const CLOSELY_READ: Span = Span::from_micros(64_000);

/// A run between two events, with the probes that a jump must keep right.
pub(crate) struct Stage<'a, 'w, E> {
    pub engine: &'a mut E,
    pub world: &'w World,
    pub sampler: &'a mut Sampler<'w>,
    pub activity: Option<&'a mut ActivityMeter<'w>>,
}

impl<'w, E> Stage<'_, 'w, E> {
    pub(super) fn counters(&mut self) -> Counters<'_, 'w, E> {
        Counters { engine: self.engine, world: self.world, activity: self.activity.as_deref_mut() }
    }
}

#[derive(Clone)]
enum Phase {
    /// Until this time, or until the sum of the nodes' changes is no longer this.
    Asleep {
        until: Time,
        changes: u64,
    },
    Watching(Box<Window>),
    /// Since the end of a jump, when so much had been delivered, and so much was expected each picosecond.
    Auditing {
        since: Time,
        delivered: f64,
        expected: f64,
    },
}

impl Phase {
    const AWAKE: Phase = Phase::Asleep { until: Time::ZERO, changes: 0 };
}

#[derive(Clone)]
pub(crate) struct Skipper {
    rules: Skipping,
    /// In order: each time that the scenario changes something, and the end of the run.
    dates: Vec<Time>,
    narrowest: Span,
    /// Of the next window's batches.
    width: Span,
    phase: Phase,
    precedent: Option<Box<Precedent>>,
    /// When it next wants to look, on the packet clock.
    pub due: Time,
    skipped: Span,
    pub cuts: Vec<Cut>,
    /// The last date at which a window was [`Doubt::Erratic`].
    pub erratic_at: Option<Time>,
}

fn margin(window: Span) -> Span {
    Span(window.0 / MARGIN_IS_ONE_IN).max(SHORTEST_MARGIN)
}

/// The duty cycles of the stalls that are in force.
fn duty_cycles(world: &World, date: Time) -> impl Iterator<Item = Span> {
    let in_force =
        world.faults.incidents.iter().filter(move |incident| (incident.from..incident.until).contains(&date));
    in_force.filter_map(|incident| match incident.effect {
        Effect::Stall(Some((_, period)), _) => Some(period),
        _ => None,
    })
}

/// Just after a fault begins, hosts are read so often that one lost frame can count as a hit. A jump would draw other
/// losses than packets do, so this gives the date until which none is made.
fn end_of_first_losses(world: &World, date: Time) -> Option<Time> {
    let losses = world.nodes.iter().flat_map(|node| &node.ports).flat_map(|port| &port.losses);
    let of_faults =
        losses.filter(|loss| loss.pattern != LossPattern::Down && world.faults.changes.contains(&loss.from));
    let ends = of_faults.filter(|loss| loss.from <= date).map(|loss| loss.until.min(loss.from + CLOSELY_READ));
    ends.max().filter(|end| *end > date)
}

impl Skipper {
    pub fn new(world: &World, limits: &Limits, rules: Skipping, end: Time) -> Skipper {
        let mut dates = vec![limits.warmup, end];
        dates.extend(world.faults.incidents.iter().flat_map(|incident| [incident.from, incident.until]));
        dates.extend(world.faults.reroutes.iter().map(|(time, _)| *time));
        dates.extend(rules.loads.iter().flat_map(|load| [load.during.start, load.during.end]));
        let losses = world.nodes.iter().flat_map(|node| &node.ports).flat_map(|port| &port.losses);
        dates.extend(losses.flat_map(|loss| [loss.from, loss.until]));
        dates.retain(|date| *date <= end);
        dates.sort_unstable();
        dates.dedup();
        let readings = every_port(world).count() + world.endpoints.iter().filter(|end| end.program.is_some()).count();
        let narrowest = Span(rules.shortest_calm.0.div_ceil(BATCHES as u64)).max(FOR_EACH_READING * readings as u64);
        let phase = Phase::AWAKE;
        let due = rules.packets_until + narrowest;
        Skipper {
            rules,
            dates,
            narrowest,
            width: narrowest,
            phase,
            precedent: None,
            due,
            skipped: Span::ZERO,
            cuts: Vec::new(),
            erratic_at: None,
        }
    }

    pub fn on_sample(&mut self, sample: &Sample) {
        if let Phase::Watching(window) = &mut self.phase {
            window.on_sample(sample);
        }
    }

    /// Call when the packet clock is at [`Skipper::due`].
    pub fn look<'w>(&mut self, stage: &mut Stage<'_, 'w, impl Engine<'w>>, now: Time) -> Option<Leap<'w>> {
        let piled_up = hosts(stage.engine, stage.world).map(|host| host.most_pairs().saturating_sub(USUAL_PAIRS));
        self.narrowest = self.narrowest.max(FOR_EACH_PILED_UP * piled_up.sum::<usize>() as u64);
        match std::mem::replace(&mut self.phase, Phase::AWAKE) {
            Phase::Asleep { until, changes: before } => {
                if changes(stage.engine, stage.world) != before {
                    self.width = self.narrowest;
                } else if now < until {
                    self.sleep(now, until, before);
                    return None;
                }
            }
            Phase::Auditing { since, delivered, expected } => {
                let found = goodput(stage.engine, stage.world).iter().sum::<f64>() - delivered;
                let expected = expected * (now - since).0 as f64;
                let error = if found == expected { 0.0 } else { (found - expected).abs() / found.max(expected) };
                self.cuts.last_mut().expect("it follows a jump").audit_error = Some(error);
                // What the jump stopped short of happens now, and the next window begins just after it.
                self.due = now + self.narrowest;
                return None;
            }
            Phase::Watching(mut window) => {
                window.end_batch(stage.engine, stage.world, stage.sampler, now);
                if changes(stage.engine, stage.world) != window.changes {
                    self.width = self.narrowest;
                } else if window.batches.len() < BATCHES || window.batches.len() % BATCHES_BETWEEN_TRIALS != 0 {
                    self.go_on_watching(window);
                    return None;
                } else {
                    return self.judge(stage, window, now);
                }
            }
        }
        self.begin(stage, now);
        None
    }

    fn sleep(&mut self, now: Time, until: Time, changes: u64) {
        self.due = until.min(now + self.narrowest * BATCHES as u64);
        self.phase = Phase::Asleep { until, changes };
    }

    fn go_on_watching(&mut self, window: Box<Window>) {
        self.due = window.next_batch_end();
        self.phase = Phase::Watching(window);
    }

    /// The next time that the scenario or a program changes something, on the packet clock.
    fn next_change<'w>(&self, engine: &impl Engine<'w>, world: &World, watch: Watch) -> Time {
        let date = self.dates.get(self.dates.partition_point(|date| *date <= watch.now + self.skipped));
        let of_programs = hosts(engine, world).map(|host| host.next_program_change(watch));
        of_programs.fold(date.map_or(watch.now, |date| *date - self.skipped), Time::min)
    }

    /// The period of which a batch and a jump must be whole multiples, or `None` if there is no such period.
    fn cycle(&self, world: &World, now: Time) -> Option<Span> {
        let mut periods = duty_cycles(world, now + self.skipped);
        let Some(period) = periods.next() else { return Some(Span(1)) };
        // A watchdog that polls within one stall may trip or not by its phase.
        let mut polls = world.port_profiles.iter().filter_map(|profile| Some(profile.watchdog?.poll));
        (periods.all(|other| other == period) && polls.all(|poll| period <= poll)).then_some(period)
    }

    fn begin<'w>(&mut self, stage: &mut Stage<'_, 'w, impl Engine<'w>>, now: Time) {
        if let Some(cuts) = &self.rules.replay {
            let date = now + self.skipped;
            let Some(cut) = cuts.iter().find(|cut| cut.from >= date + cut.window) else {
                self.due = Time::NEVER;
                return;
            };
            self.due = cut.from - cut.window - self.skipped;
            self.width = Span(cut.window.0 / cut.batches as u64);
            if self.due > now {
                return;
            }
        } else if let Some(until) = end_of_first_losses(stage.world, now + self.skipped) {
            return self.sleep(now, until - self.skipped, changes(stage.engine, stage.world));
        } else {
            let change = self.next_change(stage.engine, stage.world, Watch { since: Time::ZERO, now });
            let cycle = self.cycle(stage.world, now);
            self.width = Span(self.width.max(self.narrowest).0.next_multiple_of(cycle.unwrap_or(Span(1)).0));
            if cycle.is_none() || change.since(now).0 / 2 < self.width.0.saturating_mul(BATCHES as u64) {
                self.width = self.narrowest;
                let until = change.max(now + self.width * BATCHES as u64 * u64::from(change <= now)) + self.width;
                return self.sleep(now, until, changes(stage.engine, stage.world));
            }
        }
        let mut counters =
            Counters { engine: stage.engine, world: stage.world, activity: stage.activity.as_deref_mut() };
        self.go_on_watching(Box::new(Window::begin(&mut counters, stage.sampler, &self.rules.loads, now, self.width)));
    }

    fn judge<'w>(
        &mut self,
        stage: &mut Stage<'_, 'w, impl Engine<'w>>,
        mut window: Box<Window>,
        now: Time,
    ) -> Option<Leap<'w>> {
        let world = stage.world;
        let watch = window.watch();
        let date = now + self.skipped;
        let change = self.next_change(stage.engine, world, watch);
        if let Some(leap) = self.follow_precedent(stage, &window, change) {
            return Some(leap);
        }
        let engine = &mut stage.engine;
        let ramps = Ramps::find(*engine, world, &window);
        let replayed = self.rules.replay.iter().flatten().find(|cut| cut.from == date);
        if self.rules.replay.is_some() && replayed.is_none() {
            self.go_on_watching(window);
            return None;
        }
        let verdict = match replayed {
            Some(_) => Ok(Errors::default()),
            None => Judge { window: &window, world, rules: &self.rules, date, length: change.since(now) }
                .weigh(*engine, &ramps),
        };
        match verdict {
            Ok(errors) => {
                let length = self.length(*engine, world, &window, &ramps, change);
                let length = replayed.map_or(length, |cut| cut.length.min(length));
                if length >= window.width {
                    let gains = stage.counters().gains(watch, &window.totals);
                    let cut = self.cut(stage, &window, length, errors);
                    let leap = Leap::new(stage, (*window).clone(), (&window, gains.clone()), ramps.clone(), cut);
                    // Samples are weighted by the window in which they ended, so each jump needs its own.
                    let may_last = self.rules.loads.is_empty() && !ramps.any_rises();
                    let until = change + self.skipped;
                    self.precedent = may_last.then(|| Box::new(Precedent { window: *window, gains, errors, until }));
                    return Some(leap);
                }
                self.width += Span(self.width.0 / GROWTH_IS_ONE_IN);
            }
            Err(Doubt::Noisy) if change.since(now) > watch.length() => {
                window.coarsen_if_full();
                self.width = window.width;
                self.go_on_watching(window);
                return None;
            }
            Err(Doubt::Noisy) => self.width = watch.length(),
            Err(Doubt::Drifting) => self.width += Span(self.width.0 / GROWTH_IS_ONE_IN),
            Err(Doubt::Congested(length)) => {
                self.width = Span(length.0.div_ceil(BATCHES as u64));
                // Shares move most in their first such stretch, so it is left out of their window.
                let settled = now + self.rules.shortest_for_shares;
                if length >= self.rules.shortest_for_shares && settled < change {
                    self.sleep(now, settled, window.changes);
                    return None;
                }
            }
            Err(Doubt::Erratic) => {
                self.erratic_at = Some(date);
                self.width = self.narrowest;
                self.sleep(now, change + self.width, window.changes);
                return None;
            }
        }
        self.begin(stage, now);
        None
    }

    fn cut<'w>(
        &self,
        stage: &mut Stage<'_, 'w, impl Engine<'w>>,
        window: &Window,
        length: Span,
        errors: Errors,
    ) -> Cut {
        let watch = window.watch();
        Cut {
            from: watch.now + self.skipped,
            length,
            window: watch.length(),
            batches: window.batches.len(),
            keeps_phases: self.rules.loads.is_empty() && leap::keeps_phases(stage.engine, stage.world, window),
            goodput_error: errors.goodput,
            percentile_error: errors.percentile,
            audit_error: None,
        }
    }

    /// A jump at the rates of the last, if the first window since then shows no change.
    fn follow_precedent<'w>(
        &mut self,
        stage: &mut Stage<'_, 'w, impl Engine<'w>>,
        window: &Window,
        change: Time,
    ) -> Option<Leap<'w>> {
        let watch = window.watch();
        let precedent = self.precedent.take().filter(|precedent| change + self.skipped <= precedent.until)?;
        let ramps = Ramps::none(watch.now);
        let length = self.length(stage.engine, stage.world, window, &ramps, change);
        let length = length.min(leap::room(stage.engine, stage.world, &precedent.window, &ramps));
        let is_periodic = duty_cycles(stage.world, watch.now + self.skipped).next().is_some();
        let holds = precedent.holds_in(window, OF_STATED_ERROR * self.rules.goodput_error);
        if is_periodic || !holds || length < window.width {
            return None;
        }
        let gains = stage.counters().carry_over(watch, &precedent.gains);
        let cut = self.cut(stage, window, length, precedent.errors);
        let leap = Leap::new(stage, window.clone(), (&precedent.window, gains), ramps, cut);
        self.precedent = Some(precedent);
        Some(leap)
    }

    /// How far a steady window may be carried, if nothing known changes before `change`.
    fn length<'w>(
        &self,
        engine: &mut impl Engine<'w>,
        world: &World,
        window: &Window,
        ramps: &Ramps,
        change: Time,
    ) -> Span {
        let watch = window.watch();
        let deadlines = (0..world.nodes.len() as u32).map(|id| engine.node_mut(id).next_deadline(watch));
        let first = deadlines.fold(change, Time::min);
        let length = first.since(watch.now + margin(watch.length()));
        let length = length.min(leap::room(engine, world, window, ramps));
        let length = ramps.room(world, window, length);
        self.cycle(world, watch.now).map_or(Span::ZERO, |cycle| Span(length.0 / cycle.0 * cycle.0))
    }

    /// Ends a jump that has been counted to its end.
    pub fn land<'w>(&mut self, leap: Leap<'w>, engine: &mut impl Engine<'w>, world: &World, now: Time) {
        let cut = leap.cut;
        let expected = leap.last_goodput();
        leap.land(engine, world);
        self.skipped += cut.length;
        self.cuts.push(cut);
        self.width = self.narrowest;
        // The loss that a jump stopped short of must not spoil the next window.
        let until_loss = if leap::windows_to_next_loss(engine, world) <= 1.0 { cut.window } else { Span::ZERO };
        self.due = now + margin(cut.window) + until_loss;
        self.phase = Phase::Auditing { since: now, delivered: goodput(engine, world).iter().sum(), expected };
    }
}
