//! Skips the time in which nothing changes. `docs/models/skipping.md` gives the method and its errors.
//!
//! A run has two clocks. The *packet clock* times events, and stands still in a *jump*. The *run's clock* is the one
//! that scenarios and results use, and it moves on. So packets and short timers stay as they are, while all that has a
//! date, such as a fault or the timeout of a silent connection, is brought nearer.
//!
//! The `skipper` watches a `window` of packets, which the `judge` finds steady or not. A `leap` then adds to the
//! `totals` of every device what it would have counted.

mod devices;
mod histogram;
mod judge;
mod leap;
mod precedent;
mod ramp;
mod skipper;
mod totals;
mod trend;
mod watched;
mod window;

pub(crate) use leap::Leap;
pub(crate) use skipper::{Skipper, Stage};
pub(crate) use totals::{Tally, add_to};

use std::ops::Range;

use crate::engine::NOTICE;
use crate::units::{Span, Time};

/// What may be skipped, and what must be known of the load to do so.
#[derive(Clone, Debug)]
pub struct Skipping {
    /// The greatest shares by which a traffic's goodput, and a percentile of its times, may be off.
    pub goodput_error: f64,
    pub percentile_error: f64,
    /// No window is shorter than these: if no queue is full, marked or paused, and if congestion reaches all flows.
    pub shortest_calm: Span,
    pub shortest_congested: Span,
    /// Nor than this, if the shares of competing flows could move a traffic's goodput by more than its error.
    pub shortest_for_shares: Span,
    /// Whether such a window is cheap enough to be taken for the sake of any one flow.
    pub waits_for_every_share: bool,
    /// The traffics whose flows or requests are samples of a load that goes on.
    pub loads: Vec<SampledLoad>,
    /// Whether pauses could close a cycle, which may happen at any time and so is never skipped.
    pub may_deadlock: bool,
    /// No window begins before this date.
    pub packets_until: Time,
    /// The jumps of another run with the same arrivals, to be made in place of its own so that the two stay in step.
    pub replay: Option<Vec<Cut>>,
}

#[derive(Clone, Debug)]
pub struct SampledLoad {
    pub traffic: u16,
    pub during: Range<Time>,
    /// Whether they come whatever became of earlier ones.
    pub is_open_loop: bool,
}

/// A stretch of the run that was skipped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    /// On the run's clock.
    pub from: Time,
    pub length: Span,
    /// The window of packets that ends at `from`, and stands for it.
    pub window: Span,
    pub(crate) batches: usize,
    /// Whether the packets after it are those that a run with no jump would have, and not only like them.
    pub keeps_phases: bool,
    /// The most that the goodput of any traffic, and its median or 99th percentile, may be off by, with 95% confidence.
    pub goodput_error: f64,
    pub percentile_error: f64,
    /// The share by which the goodput of the packets that followed differed from that of the jump.
    pub audit_error: Option<f64>,
}

/// The time that a window has covered, on the packet clock.
#[derive(Clone, Copy, Debug)]
pub struct Watch {
    pub since: Time,
    pub now: Time,
}

impl Watch {
    pub fn length(&self) -> Span {
        self.now - self.since
    }

    /// The start of its last quarter. What has waited since before then is no part of the usual coming and going.
    pub fn lately(&self) -> Time {
        self.now - Span(self.length().0 / 4)
    }
}

/// A jump, as devices and programs hear of it. What has waited since before `since` goes on waiting through it.
#[derive(Clone, Copy, Debug)]
pub struct Jump {
    pub since: Time,
    pub now: Time,
    pub length: Span,
}

impl Jump {
    /// The first time after it at which a program may ask to be woken.
    pub fn first_wake(&self) -> Time {
        self.now + NOTICE
    }
}

/// Turns a time on the packet clock into one on the run's. The instant of a jump lies before it.
pub(crate) fn date_of(cuts: &[Cut], time: Time) -> Time {
    cuts.iter().fold(time, |date, cut| if cut.from < date && date != Time::NEVER { date + cut.length } else { date })
}

/// How many samples stand behind one that ended at this date: itself, and its like in the jump that its window stood for.
pub(crate) fn weight_at(cuts: &[Cut], date: Time) -> f64 {
    let next = cuts.get(cuts.partition_point(|cut| cut.from <= date));
    next.filter(|cut| cut.from <= date + cut.window).map_or(1.0, |cut| 1.0 + cut.length.0 as f64 / cut.window.0 as f64)
}

#[test]
fn a_jump_moves_later_times_and_weights_its_window() {
    let cut = |from, length| Cut {
        from: Time(from),
        length: Span(length),
        window: Span(10),
        batches: 1,
        keeps_phases: true,
        goodput_error: 0.0,
        percentile_error: 0.0,
        audit_error: None,
    };
    let cuts = [cut(20, 100), cut(150, 30)];
    assert_eq!([20, 21, 50, 51].map(|time| date_of(&cuts, Time(time)).0), [20, 121, 150, 181]);
    assert_eq!([9, 10, 19, 120, 140, 180].map(|date| weight_at(&cuts, Time(date))), [1.0, 11.0, 11.0, 1.0, 4.0, 1.0]);
}
