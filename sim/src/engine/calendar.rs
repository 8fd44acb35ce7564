//! Holds the future events of one thread's shards, binned by window and shard but otherwise unsorted.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::{Cause, Event, prefetch, prefetch_all};
use crate::units::{Span, Time};

/// Windows in the ring. Later events wait in a heap.
const RING: u64 = 64;
/// Bins grow by chunks of this many events from one pool, so the memory just read is the next to be written.
const CHUNK: u32 = 16;
const RECIPROCAL_BITS: u32 = 56;

struct Distant {
    shard: u32,
    event: Event,
}

pub(super) struct Calendar {
    width: Span,
    reciprocal: u64,
    /// The number of the current window; it starts at `window * width`.
    window: u64,
    start: Time,
    shards: usize,
    /// For each ring slot and shard, one past the last event written; zero if there is none.
    bins: Vec<u32>,
    /// For each ring slot, a bitmap of the shards that have events.
    waiting: Vec<u64>,
    occupied_slots: u64,
    /// The first chunk is never used, so that zero can mean an empty bin.
    pool: Vec<Event>,
    /// For each chunk, what its bin held before the chunk was added.
    earlier: Vec<u32>,
    free_chunks: Vec<u32>,
    distant: BinaryHeap<Distant>,
}

impl Calendar {
    /// The widest window for which the reciprocal divides exactly.
    pub const MAX_WIDTH: Span = Span(1 << 22);

    pub fn new(width: Span, shards: usize) -> Calendar {
        let mut calendar = Calendar {
            width,
            reciprocal: (1_u64 << RECIPROCAL_BITS).div_ceil(width.0),
            window: 0,
            start: Time::ZERO,
            shards,
            bins: vec![0; RING as usize * shards],
            waiting: vec![0; RING as usize * shards.div_ceil(64)],
            occupied_slots: 0,
            pool: Vec::new(),
            earlier: Vec::new(),
            free_chunks: Vec::new(),
            distant: BinaryHeap::new(),
        };
        calendar.grow();
        calendar
    }

    pub fn push(&mut self, shard: u32, event: Event) {
        if self.is_near(event.time) {
            self.push_near(shard, event)
        } else {
            self.distant.push(Distant { shard, event })
        }
    }

    #[inline(always)]
    pub fn is_near(&self, time: Time) -> bool {
        (time - self.start).0 < self.width.0 * RING
    }

    #[inline(always)]
    pub fn push_near(&mut self, shard: u32, event: Event) {
        let ahead = (event.time - self.start).0;
        let slot = ((self.window + ((ahead * self.reciprocal) >> RECIPROCAL_BITS)) % RING) as usize;
        let bin = slot * self.shards + shard as usize;
        let mut at = self.bins[bin];
        if at.is_multiple_of(CHUNK) {
            at = self.add_chunk(slot, shard as usize, at);
        }
        self.pool[at as usize] = event;
        self.bins[bin] = at + 1;
        // The line in which the bin's next event will end.
        prefetch(self.pool.as_ptr().wrapping_add(at as usize + 2));
    }

    #[inline(never)]
    fn add_chunk(&mut self, slot: usize, shard: usize, filled_to: u32) -> u32 {
        self.waiting[slot * self.shards.div_ceil(64) + shard / 64] |= 1 << (shard % 64);
        self.occupied_slots |= 1 << slot;
        let chunk = self.free_chunks.pop().unwrap_or_else(|| self.grow());
        self.earlier[chunk as usize] = filled_to;
        chunk * CHUNK
    }

    fn grow(&mut self) -> u32 {
        self.pool.extend([Event::timer(Time::ZERO, 0, Cause::Transmit, 0); CHUNK as usize]);
        self.earlier.push(0);
        self.earlier.len() as u32 - 1
    }

    /// The first window that holds an event.
    pub fn next_window(&self) -> Option<u64> {
        match self.occupied_slots.rotate_right((self.window % RING) as u32) {
            0 => self.distant.peek().map(|distant| distant.event.time.0 / self.width.0),
            slots => Some(self.window + u64::from(slots.trailing_zeros())),
        }
    }

    /// Moves on to `window`, before which no event may lie, and lists the shards that have events in it.
    pub fn open(&mut self, window: u64, shards: &mut Vec<u32>) {
        self.window = window;
        self.start = Time(window * self.width.0);
        while self.distant.peek().is_some_and(|distant| self.is_near(distant.event.time)) {
            let Distant { shard, event } = self.distant.pop().expect("just seen");
            self.push_near(shard, event);
        }
        let (slot, words) = ((window % RING) as usize, self.shards.div_ceil(64));
        self.occupied_slots &= !(1 << slot);
        for (word, bits) in (0..).zip(&mut self.waiting[slot * words..][..words]) {
            while *bits != 0 {
                shards.push(word * 64 + bits.trailing_zeros());
                *bits &= *bits - 1;
            }
        }
    }

    fn current_bin(&self, shard: u32) -> usize {
        (self.window % RING) as usize * self.shards + shard as usize
    }

    /// Fetches a shard's events of the current window into the cache, and counts them.
    #[inline]
    pub fn prefetch(&self, shard: u32) -> usize {
        let (mut end, mut count) = (self.bins[self.current_bin(shard)], 0);
        while end != 0 {
            let chunk = (end - 1) / CHUNK;
            let events = &self.pool[(chunk * CHUNK) as usize..end as usize];
            prefetch_all(events);
            count += events.len();
            end = self.earlier[chunk as usize];
        }
        count
    }

    /// Hands over a shard's events of the current window.
    #[inline]
    pub fn drain(&mut self, shard: u32, mut take: impl FnMut(&Event)) {
        let bin = self.current_bin(shard);
        let mut end = std::mem::take(&mut self.bins[bin]);
        while end != 0 {
            let chunk = (end - 1) / CHUNK;
            self.pool[(chunk * CHUNK) as usize..end as usize].iter().for_each(&mut take);
            self.free_chunks.push(chunk);
            end = self.earlier[chunk as usize];
        }
    }
}

impl Ord for Distant {
    fn cmp(&self, other: &Self) -> Ordering {
        other.event.time.cmp(&self.event.time)
    }
}

impl PartialOrd for Distant {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Distant {
    fn eq(&self, other: &Self) -> bool {
        self.event.time == other.event.time
    }
}

impl Eq for Distant {}
