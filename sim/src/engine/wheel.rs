//! Orders the events of one shard within one window. A thread has one wheel for all its shards, so it stays in cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Event;
use crate::units::{Span, Time};

const WORDS: usize = 32;
const BUCKETS: usize = WORDS * 64;
const NONE: u32 = u32::MAX;

/// A sort key, and an index into the wheel's entries.
type Ranked = (u64, u32);

/// One cache line.
#[repr(align(64))]
struct Entry {
    event: Event,
    /// Where the worker keeps the event's node.
    place: u32,
    /// Links the events of one bucket.
    next: u32,
}

pub(super) struct Wheel {
    start: Time,
    shift: u32,
    salt: u64,
    entries: Vec<Entry>,
    heads: [u32; BUCKETS],
    occupied: [u64; WORDS],
    occupied_words: u32,
    /// The bucket that is being emptied through `sorted` and `late`, or `NONE`.
    draining: u32,
    /// Last first.
    sorted: Vec<Ranked>,
    late: BinaryHeap<Reverse<Ranked>>,
}

impl Wheel {
    /// `window` must be under 2^30 ps, to leave room for the rank in a sort key.
    pub fn new(window: Span, salt: u64) -> Wheel {
        Wheel {
            start: Time::ZERO,
            shift: window.0.div_ceil(BUCKETS as u64).next_power_of_two().trailing_zeros(),
            salt,
            entries: Vec::new(),
            heads: [NONE; BUCKETS],
            occupied: [0; WORDS],
            occupied_words: 0,
            draining: NONE,
            sorted: Vec::new(),
            late: BinaryHeap::new(),
        }
    }

    /// Starts a window. The wheel must be empty.
    pub fn open(&mut self, start: Time) {
        self.start = start;
        self.entries.clear();
    }

    /// How many events this window has held.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline(always)]
    pub fn push(&mut self, event: Event, place: u32) {
        let bucket = ((event.time - self.start).0 >> self.shift) as usize % BUCKETS;
        let index = self.entries.len() as u32;
        self.entries.push(Entry { event, place, next: self.heads[bucket] });
        if bucket as u32 == self.draining {
            return self.push_late(index);
        }
        self.heads[bucket] = index;
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
        self.occupied_words |= 1 << (bucket / 64);
    }

    /// The next event, and the place that came with it.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(&Event, u32)> {
        let index = if self.draining != NONE { self.pop_draining() } else { self.pop_next_bucket()? };
        let entry = &self.entries[index as usize];
        Some((&entry.event, entry.place))
    }

    #[inline(always)]
    fn pop_next_bucket(&mut self) -> Option<u32> {
        if self.occupied_words == 0 {
            return None;
        }
        let word = self.occupied_words.trailing_zeros() as usize % WORDS;
        let bits = self.occupied[word];
        let bucket = (word * 64 + bits.trailing_zeros() as usize) % BUCKETS;
        self.occupied[word] = bits & (bits - 1);
        self.occupied_words &= !(u32::from(self.occupied[word] == 0) << word);
        let head = std::mem::replace(&mut self.heads[bucket], NONE);
        Some(if self.entries[head as usize].next == NONE { head } else { self.begin_draining(bucket, head) })
    }

    #[inline]
    fn ranked(&self, index: u32) -> Ranked {
        let event = &self.entries[index as usize].event;
        ((event.time - self.start).0 << 34 | event.rank(self.salt), index)
    }

    #[inline(never)]
    fn begin_draining(&mut self, bucket: usize, head: u32) -> u32 {
        self.draining = bucket as u32;
        let second = self.entries[head as usize].next;
        if self.entries[second as usize].next == NONE {
            let (one, other) = (self.ranked(head), self.ranked(second));
            let (first, last) = std::hint::select_unpredictable(one.0 < other.0, (one, other), (other, one));
            self.sorted.push(last);
            return first.1;
        }
        let mut index = head;
        while index != NONE {
            self.sorted.push(self.ranked(index));
            index = self.entries[index as usize].next;
        }
        self.sorted.sort_unstable_by_key(|&(key, _)| Reverse(key));
        self.pop_draining()
    }

    #[cold]
    fn push_late(&mut self, index: u32) {
        self.late.push(Reverse(self.ranked(index)));
    }

    #[inline(always)]
    fn pop_draining(&mut self) -> u32 {
        let late_first = self.late.peek().is_some_and(|late| self.sorted.last().is_none_or(|next| late.0.0 < next.0));
        let popped = if late_first { self.late.pop().map(|late| late.0) } else { self.sorted.pop() };
        if self.sorted.is_empty() && self.late.is_empty() {
            self.draining = NONE;
        }
        popped.expect("a draining bucket holds an event").1
    }
}
