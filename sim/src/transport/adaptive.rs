//! Adaptive retransmission: a short timer beside the configured one. It keeps a long initial timeout until it first fires.
//! From then on it doubles when it fires, and shrinks again while answers come quickly.
//!
//! It only sends again. The configured timeout and its retries still decide when a connection fails.

use crate::units::{Span, Time};

/// This many quick answers in a row halve the timeout. NVIDIA does not publish the number.
const QUICK_ANSWERS: u8 = 64;
/// From the shortest timeout that can be set, this passes any configured one.
const MOST_DOUBLINGS: u8 = 30;
/// A new queue pair waits 1, 2, 4 or 8 times the least initial timeout, as ConnectX-6 was measured to.
const INITIAL_CHOICES: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adaptive {
    /// The timeout before any doubling.
    pub shortest: Span,
    /// The least timeout of a queue pair that has never timed out. With zero, each starts at `shortest`.
    pub initial: Span,
}

impl Adaptive {
    /// The longest that any queue pair waits before its first timeout.
    pub(crate) fn longest_first(&self) -> Span {
        Span(self.initial.0 << (INITIAL_CHOICES - 1)).max(self.shortest)
    }
}

#[derive(Clone, Default)]
pub(super) struct AdaptiveTimer {
    /// One past the newest packet that asked for an answer.
    asked: u64,
    /// When it began to wait, unless there has been progress since.
    started: Time,
    /// The part of that wait which jumps have skipped.
    pub skipped: Span,
    /// How often this queue pair's initial timeout is doubled. `None` once it has fired.
    initial_doublings: Option<u8>,
    doublings: u8,
    quick_answers: u8,
    /// Whether it has fired, with no progress since.
    pub is_backing_off: bool,
}

impl AdaptiveTimer {
    /// `draw` is a random word.
    pub fn new(draw: u64) -> AdaptiveTimer {
        AdaptiveTimer { initial_doublings: Some((draw % INITIAL_CHOICES) as u8), ..AdaptiveTimer::default() }
    }

    /// Notes a packet that asks for an answer and ends at `end`. Everything below `settled` has been answered.
    #[inline(always)]
    pub fn on_asked(&mut self, now: Time, end: u64, settled: u64) {
        if self.asked <= settled {
            self.start(now);
        }
        self.asked = end;
    }

    /// Notes progress, of which the last was at `before`.
    #[inline(always)]
    pub fn on_progress(&mut self, now: Time, before: Time, rules: &Option<Adaptive>) {
        if self.doublings > 0
            && let Some(rules) = rules
        {
            self.shrink_if_quick(now.since(self.started.max(before)) + self.skipped, rules);
        }
    }

    /// A reported gap shows that the path does lose packets, so silence is no longer put down to a long round trip.
    pub fn on_gap(&mut self) {
        self.doublings = 0;
        self.is_backing_off = false;
    }

    #[cold]
    fn shrink_if_quick(&mut self, waited: Span, rules: &Adaptive) {
        let is_quick = !std::mem::take(&mut self.is_backing_off) && waited.0 < self.timeout(rules).0 / 2;
        self.quick_answers = if is_quick { self.quick_answers + 1 } else { 0 };
        if self.quick_answers == QUICK_ANSWERS {
            self.quick_answers = 0;
            self.doublings -= 1;
        }
    }

    fn timeout(&self, rules: &Adaptive) -> Span {
        let initial = self.initial_doublings.map_or(0, |doublings| rules.initial.0 << doublings);
        Span(rules.shortest.0.saturating_mul(1 << self.doublings).clamp(initial, u64::MAX / 4))
    }

    /// When it is due, if an answer is awaited.
    pub fn deadline(&self, settled: u64, progress_at: Time, rules: &Adaptive) -> Option<Time> {
        let left = || Span(self.timeout(rules).0.saturating_sub(self.skipped.0));
        (settled < self.asked).then(|| self.started.max(progress_at) + left())
    }

    /// Starts the next wait, which is twice as long unless that would pass the `configured` timeout. The initial timeout
    /// is used once more before it is doubled.
    pub fn back_off(&mut self, now: Time, rules: &Adaptive, configured: Span) {
        let waited = self.timeout(rules).min(configured);
        if self.initial_doublings.take().is_some() {
            self.doublings = (waited.0 / rules.shortest.0).max(2).ilog2() as u8;
        } else if self.doublings == 0 || (self.doublings < MOST_DOUBLINGS && waited < configured) {
            self.doublings += 1;
        }
        self.is_backing_off = true;
        self.start(now);
    }

    #[inline(always)]
    pub fn start(&mut self, now: Time) {
        self.started = now;
        self.skipped = Span::ZERO;
    }
}

#[test]
fn it_doubles_through_a_silence_and_shrinks_only_while_answers_come_quickly() {
    let rules = Adaptive { shortest: Span(10), initial: Span::ZERO };
    let mut timer = AdaptiveTimer::new(3);
    assert_eq!(timer.deadline(0, Time::ZERO, &rules), None);
    timer.on_asked(Time(5), 4, 0);
    timer.on_asked(Time(6), 8, 0);
    for at in [15, 35, 75] {
        assert_eq!(timer.deadline(0, Time::ZERO, &rules), Some(Time(at)));
        timer.back_off(Time(at), &rules, Span(1000));
    }
    let mut now = Time(75);
    let mut timeout_after_answers = |gap| {
        for _ in 0..1000 {
            timer.on_progress(now + Span(gap), now, &Some(rules));
            now += Span(gap);
        }
        timer.timeout(&rules).0
    };
    assert_eq!([50, 25, 1].map(&mut timeout_after_answers), [80, 40, 10]);
}

#[test]
fn the_initial_timeout_is_drawn_and_lasts_until_it_fires() {
    let rules = Adaptive { shortest: Span(10), initial: Span(40) };
    assert_eq!([0, 1, 2, 3, 4].map(|draw| AdaptiveTimer::new(draw).timeout(&rules).0), [40, 80, 160, 320, 40]);
    let mut timer = AdaptiveTimer::new(1);
    (0..1000).for_each(|tick| timer.on_progress(Time(tick + 1), Time(tick), &Some(rules)));
    timer.on_gap();
    let waits = [(); 4].map(|_| {
        let wait = timer.timeout(&rules).0;
        timer.back_off(Time::ZERO, &rules, Span(1000));
        wait
    });
    assert_eq!(waits, [80, 80, 160, 320]);
    timer.on_gap();
    assert_eq!(timer.timeout(&rules), rules.shortest);
}
