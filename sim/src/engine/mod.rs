//! Runs events in order. [`Sharded`] is the engine that users get; [`Reference`] is the plain one that proves it.

mod calendar;
mod event;
mod partition;
mod prefetch;
mod reference;
mod sharded;
mod wheel;

use std::sync::atomic::AtomicBool;

pub(crate) use event::{Cause, Event};
pub(crate) use partition::Partition;
pub(crate) use prefetch::{prefetch, prefetch_all};
pub(crate) use reference::Reference;
pub(crate) use sharded::Sharded;

use crate::node::Node;
use crate::units::Time;

/// A node's only way to reach the future, or another node.
pub(crate) trait Agenda {
    fn schedule(&mut self, event: Event);
}

pub(crate) trait Engine<'w> {
    fn schedule(&mut self, event: Event);
    /// Runs every event before `until`. Returns the time reached, which is earlier only if `stop` was set.
    fn run_until(&mut self, until: Time, stop: &AtomicBool) -> Time;
    fn is_idle(&self) -> bool;
    fn node(&self, id: u32) -> &Node<'w>;
    fn node_mut(&mut self, id: u32) -> &mut Node<'w>;
    /// A hash of the events that the node has handled, in order. Only an audit keeps one.
    fn digest(&self, id: u32) -> u64;
}

#[cfg(test)]
impl Agenda for Vec<Event> {
    fn schedule(&mut self, event: Event) {
        self.push(event);
    }
}
