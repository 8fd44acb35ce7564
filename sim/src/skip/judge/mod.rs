//! Whether a window can stand for the time that follows it, within the stated errors.
//!
//! The rules on the fabric as a whole are here. `loads` has those on arrivals and requests, `flows` those on single
//! flows, `shares` those on flows that compete, and `losses` those on lossy links.

mod flows;
mod loads;
mod losses;
mod shares;

use super::Skipping;
use super::ramp::Ramps;
use super::trend::Trend;
use super::window::{DROPS, THROUGHOUT, Window};
use crate::engine::Engine;
use crate::probes::every_port;
use crate::run::host_mut;
use crate::setup::World;
use crate::units::{Span, Time};

/// A 95% interval may take up this share of a stated error. The rest is for what a window cannot see.
pub(super) const OF_STATED_ERROR: f64 = 0.75;
/// Controllers settle within this many of the shortest window, which follows the round trip. A drift in their rates is not
/// taken to go on for longer.
const WINDOWS_OF_SETTLING: u64 = 500;
/// A queue that fills or drains does so in a line this clear. One that a controller steers never does.
const CLEAR_LINE: f64 = 10.0;
/// A queue that changes by no more than this many bytes has not changed.
const A_FEW_FRAMES: f64 = 20_000.0;
/// A window lasts this many times the longest wait in a queue, and the 99th percentile of its samples.
const WAITS_OF_A_WINDOW: f64 = 8.0;
/// Drops, failures and timeouts are multiplied only if there are enough to know their rate within this share.
const COUNT_ERROR: f64 = 0.5;
const FEWEST_TIMEOUTS: u32 = 16;

/// Why a window cannot stand for a jump.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Doubt {
    /// Something is still changing, so it is thrown away.
    Drifting,
    /// It has seen too little, so it goes on.
    Noisy,
    /// The fabric is congested, which takes a window of this length at least.
    Congested(Span),
    /// No window can stand for how controllers will divide a link, and any jump before may have changed that.
    Erratic,
}

/// The shares by which a steady window's goodputs and percentiles may be off.
#[derive(Clone, Copy, Default)]
pub(super) struct Errors {
    pub goodput: f64,
    pub percentile: f64,
}

fn require(holds: bool, doubt: Doubt) -> Result<(), Doubt> {
    if holds { Ok(()) } else { Err(doubt) }
}

/// What the connections of one traffic are doing as a window ends.
#[derive(Clone, Copy, Default)]
struct Connections {
    any_silent: bool,
    any_pacing: bool,
}

pub(super) struct Judge<'a> {
    pub window: &'a Window,
    pub world: &'a World,
    pub rules: &'a Skipping,
    /// The end of the window, on the run's clock.
    pub date: Time,
    /// The length of the jump.
    pub length: Span,
}

impl Judge<'_> {
    /// The batches over which a controller may go on drifting.
    fn reach(&self) -> f64 {
        self.length.0.min(self.rules.shortest_calm.0.saturating_mul(WINDOWS_OF_SETTLING)) as f64
            / self.window.width.0 as f64
    }

    fn window_length(&self) -> Span {
        self.window.watch().length()
    }

    pub fn weigh<'w>(&self, engine: &mut impl Engine<'w>, ramps: &Ramps) -> Result<Errors, Doubt> {
        self.is_long_enough(engine)?;
        let (connections, timeouts) = self.silences(engine)?;
        self.sudden_stops(engine)?;
        self.queues()?;
        let mut percentile: f64 = 0.0;
        for load in self.rules.loads.iter().filter(|load| load.during.start < self.date) {
            percentile = percentile.max(self.samples(engine, load, connections[usize::from(load.traffic)])?);
        }
        let goodput = self.goodput(ramps, &connections)?;
        self.flows(ramps)?;
        self.rare_cuts(engine)?;
        self.growing_windows(engine)?;
        self.unanswered_senders(engine)?;
        if timeouts == 0 {
            self.unseen_timeouts(engine)?;
        }
        self.is_common(Trend::of(self.window.series(|batch| batch.counts[DROPS])))?;
        Ok(Errors { goodput, percentile })
    }

    fn is_long_enough<'w>(&self, engine: &mut impl Engine<'w>) -> Result<(), Doubt> {
        let window = self.window;
        let is_marked = window.has_marks();
        let mut is_paused_in_turns = false;
        let mut has_a_full_link = false;
        let mut longest_wait: f64 = 0.0;
        for (nth, (node, port)) in every_port(self.world).enumerate() {
            let held = window.mean(|batch| batch.held[nth]);
            let busy = window.mean(|batch| batch.busy[nth]);
            let queued = window.mean(|batch| batch.queued[nth]);
            require(held == 0.0 || !self.rules.may_deadlock, Doubt::Drifting)?;
            is_paused_in_turns |= window.is_paused_in_turns(nth);
            has_a_full_link |= busy > THROUGHOUT && queued > A_FEW_FRAMES;
            if held < THROUGHOUT && busy > 0.0 && node as usize >= self.world.host_count() {
                let picos_per_byte = 8e12 / self.world.port(node, port).rate.0 as f64;
                longest_wait = longest_wait.max(queued * picos_per_byte / busy);
            }
        }
        // Only marks tell which flows congestion reaches. The tail of a load's samples depends on them however few they are.
        let are_marks_all = !is_paused_in_turns && window.mean(|batch| batch.counts[DROPS]) == 0.0;
        let congested_share = match is_marked {
            true if are_marks_all && self.rules.loads.is_empty() => self.throttled_share(engine),
            _ => f64::from(is_marked || is_paused_in_turns || has_a_full_link),
        };
        // What a window misses of those flows' swings falls with the root of its length at the least, and counts in a
        // traffic's goodput by their share. That would allow the square of the share, so its root leaves a wide margin.
        let shortest = Span((self.rules.shortest_congested.0 as f64 * congested_share.sqrt()) as u64);
        self.lasts(shortest)?;
        // A shorter window would take a flow that is only getting under way for one that is held back.
        self.lasts(self.shortest_for_shares(engine)?)?;
        require(self.window_length().0 as f64 >= WAITS_OF_A_WINDOW * longest_wait, Doubt::Noisy)
    }

    fn lasts(&self, shortest: Span) -> Result<(), Doubt> {
        require(self.window_length() * 2 >= shortest, Doubt::Congested(shortest))?;
        require(self.window_length() >= shortest, Doubt::Noisy)
    }

    /// A connection has been silent for the whole window, and keeps its dates, or else is being answered.
    /// Also returns the timeouts of the latter.
    fn silences<'w>(&self, engine: &mut impl Engine<'w>) -> Result<(Vec<Connections>, u32), Doubt> {
        let watch = self.window.watch();
        let lately = watch.lately();
        let mut traffics = vec![Connections::default(); self.world.traffic_count];
        let mut has_fallen_silent = false;
        let mut timeouts = 0;
        for id in 0..self.world.host_count() as u32 {
            host_mut(engine, id).each_connection(watch.now, |connection| {
                let is_silent = connection.silence.is_some_and(|silence| silence.since <= watch.since);
                has_fallen_silent |= !is_silent && connection.silence.is_some_and(|silence| silence.since < lately);
                let traffic = &mut traffics[usize::from(connection.traffic)];
                traffic.any_silent |= is_silent;
                traffic.any_pacing |= connection.is_pacing && !is_silent;
                let earlier = self.window.timeouts.binary_search_by_key(&connection.endpoint, |known| known.0);
                let earlier = earlier.map_or(0, |place| self.window.timeouts[place].1);
                timeouts += if is_silent { 0 } else { connection.timeouts - earlier };
            });
        }
        require(!has_fallen_silent, Doubt::Drifting)?;
        require(timeouts == 0 || timeouts >= FEWEST_TIMEOUTS, Doubt::Drifting)?;
        Ok((traffics, timeouts))
    }

    /// A queue fills for as long as it has room, so its drift is taken over the whole jump.
    fn queues(&self) -> Result<(), Doubt> {
        let window = self.window;
        let reach = self.length.0 as f64 / window.width.0 as f64;
        for nth in 0..window.peaks.len() {
            let queued = Trend::of(window.series(|batch| batch.queued[nth]));
            let is_held = window.mean(|batch| batch.held[nth]) > THROUGHOUT;
            let is_full = window.mean(|batch| batch.busy[nth]) > THROUGHOUT;
            // In a lightly used queue, the beat of paced flows can look like a line too.
            let stands = is_held || is_full || queued.mean > A_FEW_FRAMES;
            let is_line = queued.clarity > CLEAR_LINE || (is_held && queued.drift(1.0) > 0.0);
            require(!stands || !is_line || queued.slope.abs() * reach < A_FEW_FRAMES, Doubt::Drifting)?;
        }
        Ok(())
    }

    fn is_common(&self, count: Trend) -> Result<(), Doubt> {
        require(count.error <= COUNT_ERROR * count.mean, Doubt::Drifting)
    }

    /// Returns the greatest error of a traffic's goodput.
    fn goodput(&self, ramps: &Ramps, connections: &[Connections]) -> Result<f64, Doubt> {
        let allowed = OF_STATED_ERROR * self.rules.goodput_error;
        let mut worst: f64 = 0.0;
        for (traffic, connections) in connections.iter().enumerate() {
            let rising = Vec::from_iter(ramps.rising_flows(traffic));
            let whole = self.window.mean(|batch| batch.goodput[traffic]);
            // A flow may be so slow that it has sent nothing yet.
            require(whole > 0.0 || !connections.any_pacing, Doubt::Noisy)?;
            let level =
                Trend::of(self.window.series(|batch| {
                    batch.goodput[traffic] - rising.iter().map(|flow| batch.flows[*flow]).sum::<f64>()
                }));
            require(level.drift(self.reach()) <= allowed * whole, Doubt::Drifting)?;
            let error = level.noise(self.reach());
            require(error <= allowed * whole, Doubt::Noisy)?;
            // With no goodput the ratio is NaN, which `max` passes over.
            worst = worst.max(error / whole);
        }
        Ok(worst)
    }
}
