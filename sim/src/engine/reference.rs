//! One heap, one event at a time: too plain to be wrong, and kept so that tests can compare the real engine with it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::AtomicBool;

use super::{Agenda, Engine, Event};
use crate::node::Node;
use crate::units::Time;

struct Heap {
    salt: u64,
    /// Time, node, rank, and an index into `events`.
    order: BinaryHeap<Reverse<(Time, u32, u64, usize)>>,
    events: Vec<Event>,
}

impl Agenda for Heap {
    fn schedule(&mut self, event: Event) {
        self.order.push(Reverse((event.time, event.node, event.rank(self.salt), self.events.len())));
        self.events.push(event);
    }
}

pub(crate) struct Reference<'w> {
    nodes: Vec<Node<'w>>,
    digests: Vec<u64>,
    heap: Heap,
}

impl<'w> Reference<'w> {
    pub fn new(nodes: Vec<Node<'w>>, salt: u64) -> Self {
        Reference {
            digests: vec![0; nodes.len()],
            nodes,
            heap: Heap { salt, order: BinaryHeap::new(), events: Vec::new() },
        }
    }
}

impl<'w> Engine<'w> for Reference<'w> {
    fn schedule(&mut self, event: Event) {
        self.heap.schedule(event);
    }

    fn run_until(&mut self, until: Time, _: &AtomicBool) -> Time {
        while let Some(&Reverse((time, node, _, index))) = self.heap.order.peek()
            && time < until
        {
            self.heap.order.pop();
            let event = self.heap.events[index];
            self.digests[node as usize] = event.fold_into(self.digests[node as usize]);
            self.nodes[node as usize].handle(&event, &mut self.heap);
        }
        until
    }

    fn is_idle(&self) -> bool {
        self.heap.order.is_empty()
    }

    fn node(&self, id: u32) -> &Node<'w> {
        &self.nodes[id as usize]
    }

    fn node_mut(&mut self, id: u32) -> &mut Node<'w> {
        &mut self.nodes[id as usize]
    }

    fn digest(&self, id: u32) -> u64 {
        self.digests[id as usize]
    }
}
