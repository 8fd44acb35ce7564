//! The two decisions that an InfiniBand output takes for each lane: what to mark, and when to give up waiting.

use crate::units::{Span, Time};

/// A lane that has stalled discards for this many head-of-queue lifetimes.
const LIFETIMES_STALLED: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FecnMarking {
    /// Bytes waiting for the lane, above which it is congested.
    pub threshold: u32,
    /// Shorter packets are never marked.
    pub least_length: u32,
    /// Packets that pass unmarked between two that are marked.
    pub spacing: u32,
    /// Whether it marks even while short of credit, when the root lies further on.
    pub as_victim: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeadOfQueue {
    pub lifetime: Span,
    /// Discards in a row after which the lane discards everything for a while.
    pub stall_count: u8,
}

/// One lane of one output.
#[derive(Clone, Copy, Default)]
pub(super) struct Channel {
    pub bytes: u32,
    /// When its first packet became the first.
    pub head_since: Time,
    pub timer_pending: bool,
    /// Whether it has run out of credit since it last sent.
    pub starved: bool,
    pub discarding_until: Time,
    discards: u8,
    unmarked: u32,
}

impl Channel {
    /// Call as a packet leaves, with `bytes` being what it leaves behind.
    #[inline]
    pub fn marks(&mut self, rules: &FecnMarking, length: u16) -> bool {
        let congested = self.bytes > rules.threshold && (rules.as_victim || !self.starved);
        if !congested || u32::from(length) < rules.least_length {
            return false;
        }
        self.unmarked = if self.unmarked >= rules.spacing { 0 } else { self.unmarked + 1 };
        self.unmarked == 0
    }

    #[inline]
    pub fn on_sent(&mut self, now: Time, starved: bool) {
        (self.head_since, self.discards, self.starved) = (now, 0, starved);
    }

    /// The first packet has outlived its time. Returns whether all the others go with it.
    pub fn on_expiry(&mut self, now: Time, rules: &HeadOfQueue) -> bool {
        (self.head_since, self.discards) = (now, self.discards + 1);
        let stalls = self.discards >= rules.stall_count;
        if stalls {
            (self.discarding_until, self.discards) = (now + rules.lifetime * LIFETIMES_STALLED, 0);
        }
        stalls
    }
}

#[test]
fn a_root_marks_at_its_spacing_and_a_victim_only_if_masked() {
    let marked = |starved, as_victim, length| {
        let (mut channel, rules) = (
            Channel { bytes: 9000, starved, ..Channel::default() },
            FecnMarking { threshold: 8192, least_length: 512, spacing: 2, as_victim },
        );
        (0..9).filter(|_| channel.marks(&rules, length)).count()
    };
    assert_eq!(
        [marked(false, false, 512), marked(true, false, 512), marked(true, true, 512), marked(false, true, 511)],
        [3, 0, 3, 0]
    );
}

#[test]
fn discards_in_a_row_stall_the_lane() {
    let (mut channel, rules) = (Channel::default(), HeadOfQueue { lifetime: Span(10), stall_count: 2 });
    assert!(!channel.on_expiry(Time(10), &rules));
    channel.on_sent(Time(15), false);
    assert_eq!([25, 35].map(|now| channel.on_expiry(Time(now), &rules)), [false, true]);
    assert_eq!(channel.discarding_until, Time(115));
}
