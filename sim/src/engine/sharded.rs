//! The engine: shards take turns within a window no longer than any link between them, so none can affect another.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::calendar::Calendar;
use super::wheel::Wheel;
use super::{Agenda, Engine, Event, Partition};
use crate::node::Node;
use crate::units::{Span, Time};

/// With fewer events in a window, waking other threads costs more than it saves.
const EVENTS_WORTH_THREADS: usize = 400;

/// Where a node lives. `shard` and `index` count within the worker.
#[derive(Clone, Copy)]
struct Place {
    worker: u32,
    shard: u32,
    index: u32,
}

/// The shards of one thread. Aligned so that two threads never write one cache line.
#[repr(align(128))]
struct Worker<'w> {
    nodes: Vec<Node<'w>>,
    digests: Vec<u64>,
    queues: Queues,
    /// From each other worker, sent in the window before.
    inboxes: Vec<Vec<Event>>,
    active_shards: Vec<u32>,
    postponed: Vec<Event>,
    handled: usize,
}

struct Queues {
    worker: u32,
    wheel: Wheel,
    calendar: Calendar,
    outboxes: Vec<Vec<Event>>,
    earliest_sent: Time,
}

struct Window<'a> {
    queues: &'a mut Queues,
    places: &'a [Place],
    end: Time,
}

impl Agenda for Window<'_> {
    #[inline(always)]
    fn schedule(&mut self, event: Event) {
        let queues = &mut *self.queues;
        if event.time < self.end {
            return queues.wheel.push(event);
        }
        let place = self.places[event.node as usize];
        if place.worker == queues.worker {
            queues.calendar.push(place.shard, event);
        } else {
            queues.earliest_sent = queues.earliest_sent.min(event.time);
            queues.outboxes[place.worker as usize].push(event);
        }
    }
}

impl Worker<'_> {
    /// Runs the events of `window` that lie before `end`.
    fn run<const DIGEST: bool>(&mut self, window: u64, start: Time, end: Time, places: &[Place]) {
        let queues = &mut self.queues;
        for event in self.inboxes.iter_mut().flat_map(|inbox| inbox.drain(..)) {
            queues.calendar.push(places[event.node as usize].shard, event);
        }
        queues.earliest_sent = Time::NEVER;
        queues.calendar.open(window, &mut self.active_shards);
        self.handled = 0;
        for shard in self.active_shards.drain(..) {
            let Queues { wheel, calendar, .. } = queues;
            wheel.open(start);
            calendar
                .drain(shard, |event| if event.time < end { wheel.push(*event) } else { self.postponed.push(*event) });
            self.postponed.drain(..).for_each(|event| calendar.push(shard, event));
            let mut agenda = Window { queues, places, end };
            while let Some(event) = agenda.queues.wheel.pop() {
                let index = places[event.node as usize].index as usize;
                if DIGEST {
                    self.digests[index] = event.fold_into(self.digests[index]);
                }
                self.nodes[index].handle(&event, &mut agenda);
            }
            self.handled += queues.wheel.count();
        }
    }
}

pub(crate) struct Sharded<'w, const DIGEST: bool> {
    workers: Vec<Worker<'w>>,
    places: Vec<Place>,
    width: Span,
}

impl<'w, const DIGEST: bool> Sharded<'w, DIGEST> {
    pub fn new(nodes: Vec<Node<'w>>, partition: &Partition, salt: u64) -> Self {
        let threads = partition.thread_count();
        let mut shard_counts = vec![0; threads];
        let mut number_within_thread = |&thread: &u32| {
            shard_counts[thread as usize] += 1;
            shard_counts[thread as usize] - 1
        };
        let local_shards: Vec<u32> = partition.thread_of.iter().map(&mut number_within_thread).collect();
        let new_worker = |(worker, shards): (u32, u32)| Worker {
            nodes: Vec::new(),
            digests: Vec::new(),
            queues: Queues {
                worker,
                wheel: Wheel::new(partition.window, salt),
                calendar: Calendar::new(partition.window, shards as usize),
                outboxes: vec![Vec::new(); threads],
                earliest_sent: Time::NEVER,
            },
            inboxes: vec![Vec::new(); threads],
            active_shards: Vec::new(),
            postponed: Vec::new(),
            handled: 0,
        };
        let mut workers: Vec<Worker> = (0..).zip(shard_counts).map(new_worker).collect();
        let settle = |(node, &shard): (Node<'w>, &u32)| {
            let worker = partition.thread_of[shard as usize];
            let home = &mut workers[worker as usize];
            home.nodes.push(node);
            home.digests.push(0);
            Place { worker, shard: local_shards[shard as usize], index: home.nodes.len() as u32 - 1 }
        };
        let places = nodes.into_iter().zip(&partition.shard_of).map(settle).collect();
        Sharded { workers, places, width: partition.window }
    }

    fn next_window(&self) -> Option<u64> {
        let of = |queues: &Queues| {
            let sent = (queues.earliest_sent != Time::NEVER).then(|| queues.earliest_sent.0 / self.width.0);
            sent.into_iter().chain(queues.calendar.next_window())
        };
        self.workers.iter().flat_map(|worker| of(&worker.queues)).min()
    }

    fn exchange_mail(&mut self) {
        for from in 0..self.workers.len() {
            for to in 0..self.workers.len() {
                if let Ok([sender, receiver]) = self.workers.get_disjoint_mut([from, to]) {
                    std::mem::swap(&mut sender.queues.outboxes[to], &mut receiver.inboxes[from]);
                }
            }
        }
    }
}

impl<'w, const DIGEST: bool> Engine<'w> for Sharded<'w, DIGEST> {
    fn schedule(&mut self, event: Event) {
        let place = self.places[event.node as usize];
        self.workers[place.worker as usize].queues.calendar.push(place.shard, event);
    }

    fn run_until(&mut self, until: Time, stop: &AtomicBool) -> Time {
        while let Some(window) = self.next_window() {
            let start = Time(window * self.width.0);
            if start >= until {
                break;
            }
            let end = until.min(start + self.width);
            let places = &self.places[..];
            let run = |worker: &mut Worker| worker.run::<DIGEST>(window, start, end, places);
            // An audit always uses its threads, however small its fabric.
            let busy =
                DIGEST || self.workers.iter().map(|worker| worker.handled).sum::<usize>() >= EVENTS_WORTH_THREADS;
            if busy && self.workers.len() > 1 {
                self.workers.par_iter_mut().for_each(run);
            } else {
                self.workers.iter_mut().for_each(run);
            }
            self.exchange_mail();
            if end == until || stop.load(Ordering::Relaxed) {
                return end;
            }
        }
        until
    }

    fn is_idle(&self) -> bool {
        self.next_window().is_none()
    }

    fn node(&self, id: u32) -> &Node<'w> {
        let place = self.places[id as usize];
        &self.workers[place.worker as usize].nodes[place.index as usize]
    }

    fn node_mut(&mut self, id: u32) -> &mut Node<'w> {
        let place = self.places[id as usize];
        &mut self.workers[place.worker as usize].nodes[place.index as usize]
    }

    fn digest(&self, id: u32) -> u64 {
        let place = self.places[id as usize];
        self.workers[place.worker as usize].digests[place.index as usize]
    }
}
