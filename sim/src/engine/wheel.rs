//! Orders the events of one shard within one window. A thread has one wheel for all its shards, so it stays in cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::ticket::Ticket;

const WORDS: usize = 32;
const BUCKETS: usize = WORDS * 64;
/// On the ticket that a bucket holds: it has others too.
const CROWDED: u64 = Ticket::SPARE_BIT;

/// A ticket that found its bucket taken.
#[derive(Clone, Copy)]
struct Extra {
    ticket: Ticket,
    /// The bucket's extra before it, as in [`Wheel::extras_of`].
    earlier: u32,
}

/// Tickets in it count their time from the start of the window.
pub(super) struct Wheel {
    occupied_words: u32,
    occupied: [u64; WORDS],
    /// One ticket of each bucket.
    tickets: [Ticket; BUCKETS],
    /// For each crowded bucket, one past the index of its last extra; zero if there is none.
    extras_of: [u32; BUCKETS],
    extras: Vec<Extra>,
    /// The rest of the first bucket, if it had over two tickets, by their keys.
    sorting: BinaryHeap<Reverse<(u64, Ticket)>>,
}

impl Wheel {
    pub fn new() -> Wheel {
        Wheel {
            occupied_words: 0,
            occupied: [0; WORDS],
            tickets: [Ticket::NONE; BUCKETS],
            extras_of: [0; BUCKETS],
            extras: Vec::new(),
            sorting: BinaryHeap::new(),
        }
    }

    /// Starts a window. The wheel must be empty.
    #[inline(always)]
    pub fn open(&mut self) {
        self.extras.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, ticket: Ticket) {
        let bucket = (ticket.0 >> (u64::BITS - BUCKETS.ilog2())) as usize;
        if self.tickets[bucket] != Ticket::NONE {
            return self.push_extra(bucket, ticket);
        }
        self.tickets[bucket] = ticket;
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
        self.occupied_words |= 1 << (bucket / 64);
    }

    #[inline(always)]
    fn push_extra(&mut self, bucket: usize, ticket: Ticket) {
        std::hint::cold_path();
        self.tickets[bucket].0 |= CROWDED;
        self.extras.push(Extra { ticket, earlier: self.extras_of[bucket] });
        self.extras_of[bucket] = self.extras.len() as u32;
    }

    /// `key` orders the tickets of one bucket.
    #[inline(always)]
    pub fn pop(&mut self, key: impl Fn(Ticket) -> u64) -> Option<Ticket> {
        if self.occupied_words == 0 {
            return None;
        }
        let word = self.occupied_words.trailing_zeros() as usize;
        let bits = self.occupied[word];
        let bucket = (word * 64 + bits.trailing_zeros() as usize) % BUCKETS;
        let ticket = self.tickets[bucket];
        if ticket.0 & CROWDED != 0 {
            return Some(self.pop_crowded(bucket, key));
        }
        self.tickets[bucket] = Ticket::NONE;
        self.occupied[word] = bits & bits.wrapping_sub(1);
        self.occupied_words &= self.occupied_words - u32::from(self.occupied[word] == 0);
        Some(ticket)
    }

    /// Leaves the bucket occupied, since another ticket remains.
    #[cold]
    #[inline(never)]
    fn pop_crowded(&mut self, bucket: usize, key: impl Fn(Ticket) -> u64) -> Ticket {
        let one = Ticket(self.tickets[bucket].0 & !CROWDED);
        let mut next = std::mem::take(&mut self.extras_of[bucket]) as usize;
        if let Some(&Extra { ticket: other, earlier: 0 }) = self.extras.get(next.wrapping_sub(1))
            && self.sorting.is_empty()
        {
            let (first, second) = std::hint::select_unpredictable(key(one) < key(other), (one, other), (other, one));
            self.tickets[bucket] = second;
            return first;
        }
        self.sorting.push(Reverse((key(one), one)));
        while let Some(extra) = self.extras.get(next.wrapping_sub(1)) {
            self.sorting.push(Reverse((key(extra.ticket), extra.ticket)));
            next = extra.earlier as usize;
        }
        let [first, second] = [(); 2].map(|()| self.sorting.pop().expect("a crowded bucket holds two").0.1);
        self.tickets[bucket] = Ticket(second.0 | if self.sorting.is_empty() { 0 } else { CROWDED });
        first
    }
}
