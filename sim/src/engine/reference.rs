//! One heap, one event at a time: too plain to be wrong, and kept so that tests can compare the real engine with it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::AtomicBool;

use super::{Cause, Engine, Event, Handler, PacketPool, Scheduler, SlotId};
use crate::node::Node;
use crate::units::{Span, Time};

#[derive(Default)]
pub(crate) struct Heap {
    salt: u64,
    skipped: Span,
    /// Time, node, rank and slot.
    order: BinaryHeap<Reverse<(Time, u32, u64, u32)>>,
    pool: PacketPool,
}

impl Scheduler for Heap {
    fn pool(&mut self) -> &mut PacketPool {
        &mut self.pool
    }

    fn dispatch(&mut self, time: Time, node: u32, id: SlotId) {
        self.order.push(Reverse((time, node, self.pool[id].at(time + self.skipped).rank(self.salt), id.0)));
    }

    fn wake(&mut self, time: Time, node: u32, port: u32) {
        self.schedule(Event::timer(time, node, Cause::Transmit, port));
    }
}

impl Heap {
    pub fn peek(&self) -> Option<Event> {
        self.order.peek().map(|&Reverse((time, _, _, id))| self.pool[SlotId(id)].at(time))
    }

    /// Gives the first event to `node`.
    pub fn hand_to(&mut self, node: &mut impl Handler) {
        let Some(Reverse((now, _, _, id))) = self.order.pop() else { return };
        if self.pool[SlotId(id)].cause == Cause::Transmit {
            let port = self.pool.take(SlotId(id), now).index;
            node.on_wake(now, port, self);
        } else {
            node.on_event(now, SlotId(id), self);
        }
    }
}

pub(crate) struct Reference<'w> {
    nodes: Vec<Node<'w>>,
    digests: Vec<u64>,
    heap: Heap,
}

impl<'w> Reference<'w> {
    pub fn new(nodes: Vec<Node<'w>>, salt: u64) -> Self {
        Reference { digests: vec![0; nodes.len()], nodes, heap: Heap { salt, ..Heap::default() } }
    }
}

impl<'w> Engine<'w> for Reference<'w> {
    fn schedule(&mut self, event: Event) {
        self.heap.schedule(event);
    }

    fn run_until(&mut self, until: Time, _: &AtomicBool) -> Time {
        while let Some(event) = self.heap.peek().filter(|event| event.time < until) {
            let node = event.node as usize;
            self.digests[node] = event.fold_into(self.digests[node]);
            self.heap.hand_to(&mut self.nodes[node]);
        }
        until
    }

    fn is_idle(&self) -> bool {
        self.heap.order.is_empty()
    }

    fn forget_routes(&mut self) {
        self.heap.pool.forget_routes();
    }

    fn set_skipped(&mut self, skipped: Span) {
        self.heap.skipped = skipped;
        for Reverse((time, node, _, id)) in std::mem::take(&mut self.heap.order) {
            self.heap.dispatch(time, node, SlotId(id));
        }
    }

    fn node(&self, id: u32) -> &Node<'w> {
        &self.nodes[id as usize]
    }

    fn node_mut(&mut self, id: u32) -> &mut Node<'w> {
        &mut self.nodes[id as usize]
    }

    fn parts(&mut self) -> Vec<&mut [Node<'w>]> {
        vec![&mut self.nodes]
    }

    fn pool_of(&self, _: u32) -> &PacketPool {
        &self.heap.pool
    }

    fn digest(&self, id: u32) -> u64 {
        self.digests[id as usize]
    }
}
