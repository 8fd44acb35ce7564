//! Runs events in order. [`Sharded`] is the engine that users get; [`Reference`] is the plain one that proves it.
//!
//! - A *shard* is a few nodes that run together, and a *worker* is the shards of one thread.
//! - A *window* is a stretch of time so short that nothing which one shard does in it can reach another within it.
//! - An event waits in a *slot* of its worker's pool. Its *key*, one word, waits in the worker's *calendar* until its
//!   window comes, and is then put in order by the timing *wheel*.
//! - An event for another worker's node goes as *mail*, which workers exchange between windows.

mod calendar;
mod event;
mod key;
mod partition;
mod pool;
mod prefetch;
mod queue;
mod reference;
mod sharded;
mod wheel;
mod worker;

use std::sync::atomic::AtomicBool;

pub(crate) use event::{Cause, Event};
pub(crate) use partition::Partition;
pub(crate) use pool::{Charge, PacketPool, PacketSlot, SlotId};
pub(crate) use prefetch::{Footprint, prefetch};
pub(crate) use queue::Queue;
#[cfg(test)]
pub(crate) use reference::Heap;
pub(crate) use reference::Reference;
pub use sharded::CriticalPath;
pub(crate) use sharded::Sharded;

use crate::node::Node;
use crate::units::{Span, Time};

/// An event that is added to a run under way must lie this far ahead, since a window may have been opened past the present.
pub(crate) const NOTICE: Span = Span(2 * key::EventKey::MAX_WINDOW.0);

/// A node's only way to reach the future, or another node.
pub(crate) trait Scheduler {
    fn pool(&mut self) -> &mut PacketPool;
    /// Gives a slot up, to be handled by `node`, to which it must be addressed.
    fn dispatch(&mut self, time: Time, node: u32, id: SlotId);
    /// Schedules [`Cause::Transmit`] for a port of the node that is running.
    fn wake(&mut self, time: Time, node: u32, port: u32);

    #[inline(always)]
    fn schedule(&mut self, event: Event) {
        let id = self.pool().add(&event);
        self.dispatch(event.time, event.node, id);
    }
}

/// What the engine calls.
pub(crate) trait Handler {
    /// The slot is now the node's, to dispatch or to discard.
    fn on_event(&mut self, now: Time, id: SlotId, scheduler: &mut impl Scheduler);
    fn on_wake(&mut self, now: Time, port: u32, scheduler: &mut impl Scheduler);
}

pub(crate) trait Engine<'w> {
    fn schedule(&mut self, event: Event);
    /// Runs every event before `until`. Returns the time reached, which is earlier only if `stop` was set.
    fn run_until(&mut self, until: Time, stop: &AtomicBool) -> Time;
    fn is_idle(&self) -> bool;
    /// Makes every packet that is under way drop the route that it carries.
    fn forget_routes(&mut self);
    /// Ties are broken by the run's clock, which is from now on so far ahead, so that a jump changes none of them.
    fn set_skipped(&mut self, skipped: Span);
    fn node(&self, id: u32) -> &Node<'w>;
    fn node_mut(&mut self, id: u32) -> &mut Node<'w>;
    /// The nodes of each thread, as they lie in memory.
    fn parts(&mut self) -> Vec<&mut [Node<'w>]>;
    /// Where the frames in a node's queues are.
    fn pool_of(&self, id: u32) -> &PacketPool;
    /// A hash of the events that the node has handled, in order. Only an audit keeps one.
    fn digest(&self, id: u32) -> u64;
}
