//! The packets that wait in a switch: first-in first-out lists linked through one slab.

use crate::packet::Packet;

const NONE: u32 = u32::MAX;

/// What a frame costs the buffer, kept so that the same can be given back.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Charge {
    pub bytes: u32,
    /// The ingress port of a lossless frame; the egress port of a lossy one.
    pub port: u32,
    /// The priority whose ingress account was charged, or `LOSSY`.
    pub group: u8,
}

impl Charge {
    pub const LOSSY: u8 = u8::MAX;
}

#[derive(Clone, Copy)]
pub(super) struct Queue {
    head: u32,
    tail: u32,
    pub bytes: u32,
}

impl Queue {
    pub const EMPTY: Queue = Queue { head: NONE, tail: NONE, bytes: 0 };
}

struct Stored {
    packet: Packet,
    charge: Charge,
    next: u32,
}

pub(super) struct Slab {
    entries: Vec<Stored>,
    first_free: u32,
}

impl Slab {
    pub fn new() -> Slab {
        Slab { entries: Vec::new(), first_free: NONE }
    }

    #[inline]
    pub fn push(&mut self, queue: &mut Queue, packet: Packet, charge: Charge) {
        let stored = Stored { packet, charge, next: NONE };
        let index = match self.entries.get_mut(self.first_free as usize) {
            Some(entry) => std::mem::replace(&mut self.first_free, std::mem::replace(entry, stored).next),
            None => {
                self.entries.push(stored);
                self.entries.len() as u32 - 1
            }
        };
        match self.entries.get_mut(queue.tail as usize) {
            Some(last) => last.next = index,
            None => queue.head = index,
        }
        queue.tail = index;
        queue.bytes += charge.bytes;
    }

    /// The queue must not be empty.
    #[inline]
    pub fn pop(&mut self, queue: &mut Queue) -> (Packet, Charge) {
        let index = queue.head;
        let entry = &mut self.entries[index as usize];
        queue.head = std::mem::replace(&mut entry.next, self.first_free);
        self.first_free = index;
        queue.tail = if queue.head == NONE { NONE } else { queue.tail };
        queue.bytes -= entry.charge.bytes;
        (entry.packet, entry.charge)
    }

    pub fn charges(&self, queue: &Queue) -> impl Iterator<Item = Charge> + '_ {
        let first = self.entries.get(queue.head as usize);
        std::iter::successors(first, |entry| self.entries.get(entry.next as usize)).map(|entry| entry.charge)
    }
}
