//! Asks the processor for memory ahead of its use. No hint can change a result.
//!
//! A window of a large fabric touches more than the cache holds, so each shard starts cold. Handlers would take
//! their misses one at a time; fetched together, the misses overlap.

use crate::node::Node;

const LINE: usize = 64;

/// Fetches the cache line in which `item` starts.
#[inline(always)]
pub(crate) fn prefetch<T>(item: *const T) {
    branches::prefetch_read_data::<T, 0>(item);
}

/// Fetches every cache line of `items`.
#[inline(always)]
pub(crate) fn prefetch_all<T: ?Sized>(items: &T) {
    let start = std::ptr::from_ref(items).cast::<u8>();
    let (mut line, end) = (start.wrapping_sub(start.addr() % LINE), start.wrapping_add(size_of_val(items)));
    while line < end {
        branches::prefetch_read_data::<u8, 1>(line);
        line = line.wrapping_add(LINE);
    }
}

impl Node<'_> {
    /// What the node itself points to.
    #[inline]
    pub(super) fn prefetch_ports(&self) {
        match self {
            Node::Host(host) => host.prefetch_ports(),
            Node::Switch(switch) => switch.prefetch_ports(),
            Node::CreditSwitch(_) => {}
        }
    }

    /// What its ports point to.
    #[inline]
    pub(super) fn prefetch_queues(&self) {
        if let Node::Switch(switch) = self {
            switch.prefetch_queues();
        }
    }
}
