//! The packets that wait in a switch: first-in first-out lists linked through one slab.

use super::ledger::Charge;
use crate::engine::prefetch;
use crate::packet::Packet;

pub(super) struct Queue {
    head: u32,
    /// The entry that the next packet will take. Holding it in advance spares a push any touch of the packet before.
    vacant: u32,
    pub bytes: u32,
}

/// One cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Stored {
    packet: Packet,
    charge: Charge,
    next: u32,
}

#[derive(Default)]
pub(super) struct Slab {
    entries: Vec<Stored>,
    /// The last is the likeliest to be in the cache.
    free: Vec<u32>,
}

impl Slab {
    pub fn add_queue(&mut self) -> Queue {
        let vacant = self.grow();
        Queue { head: vacant, vacant, bytes: 0 }
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.entries.push(Stored::default());
        self.entries.len() as u32 - 1
    }

    #[inline(always)]
    pub fn push(&mut self, queue: &mut Queue, packet: Packet, charge: Charge) {
        let next = self.free.pop().unwrap_or_else(|| self.grow());
        self.entries[queue.vacant as usize] = Stored { packet, charge, next };
        queue.vacant = next;
        queue.bytes += charge.bytes;
        self.prefetch_entry(next);
    }

    /// The queue must not be empty.
    #[inline(always)]
    pub fn pop(&mut self, queue: &mut Queue) -> (Packet, Charge) {
        self.free.push(queue.head);
        let entry = &self.entries[queue.head as usize];
        queue.head = entry.next;
        queue.bytes -= entry.charge.bytes;
        self.prefetch_entry(entry.next);
        (entry.packet, entry.charge)
    }

    #[inline(always)]
    fn prefetch_entry(&self, index: u32) {
        prefetch(self.entries.as_ptr().wrapping_add(index as usize));
    }

    /// Fetches what the next push and pop of each queue will touch.
    #[inline]
    pub fn prefetch(&self, queues: &[Queue]) {
        prefetch(self.free.as_ptr_range().end);
        for queue in queues {
            self.prefetch_entry(queue.head);
            self.prefetch_entry(queue.vacant);
        }
    }

    pub fn charges(&self, queue: &Queue) -> impl Iterator<Item = Charge> + '_ {
        let vacant = queue.vacant;
        let entry = move |index: u32| (index != vacant).then(|| &self.entries[index as usize]);
        std::iter::successors(entry(queue.head), move |stored| entry(stored.next)).map(|stored| stored.charge)
    }
}
