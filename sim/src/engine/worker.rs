//! The shards of one thread, and how one of them runs a window.

use std::ops::Range;
use std::sync::Arc;

use super::calendar::Calendar;
use super::partition::{Beat, Side};
use super::ticket::{Dial, Task, Ticket};
use super::wheel::Wheel;
use super::{Agenda, Event, Footprint, Handler, ParcelId, Parcels, prefetch};
use crate::node::Node;
use crate::units::Time;

/// The state of this many ports stays in a core's cache from one window to the next.
const PORTS_IN_CACHE: usize = 1000;
/// The footprint is surveyed again after this many events for each port.
const EVENTS_BETWEEN_SURVEYS: usize = 48;
/// What has been idle for this many windows is left out of it.
const IDLE_WINDOWS: u64 = 4;
/// How many events ahead the parcels for incoming mail are fetched.
const MAIL_AHEAD: usize = 16;

/// Where a node lives. `shard` counts within the worker.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub shard: u32,
    pub worker: u16,
    pub side: Side,
}

/// Every node's place, and its index among the nodes of its worker.
#[derive(Clone, Default)]
pub(super) struct Directory {
    pub places: Arc<[Place]>,
    pub indices: Arc<[u32]>,
}

pub(super) struct Shard {
    /// Within the worker.
    pub nodes: Range<usize>,
    pub ports: usize,
}

/// What every worker does next: it runs the events of one side and window that lie before `end`.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub window: u64,
    pub side: Side,
    pub end: Time,
    /// No event lies in an earlier one, of either side.
    pub first_window: u64,
}

/// Aligned so that two threads never write one cache line.
#[repr(align(128))]
pub(super) struct Worker<'w> {
    pub nodes: Vec<Node<'w>>,
    shards: Vec<Shard>,
    ports: usize,
    outgrows_cache: bool,
    events_until_survey: usize,
    /// For each node in an audit; otherwise empty.
    pub digests: Vec<u64>,
    pub queues: Queues,
    /// From each worker, sent in the step before.
    pub inboxes: Vec<Vec<Event>>,
    active_shards: Vec<u32>,
    /// The events that were waiting for the last step.
    pub handled: usize,
}

pub(super) struct Queues {
    worker: u16,
    beat: Beat,
    dial: Dial,
    salt: u64,
    pub parcels: Parcels,
    wheel: Wheel,
    footprint: Footprint,
    /// The tickets of the shard that runs next, and how many of their parcels have been fetched.
    coming: Vec<Ticket>,
    fetched: usize,
    calendar: Calendar,
    pub outboxes: Vec<Vec<Event>>,
    /// The parcels whose events are in the outboxes. They go cold, and a list could not be fetched ahead.
    emptied: Vec<ParcelId>,
    /// For each side.
    earliest_sent: [Time; 2],
    directory: Directory,
    /// Of the shard that is running.
    shard: u32,
    side: Side,
    start: Time,
    start_bits: u64,
    end: Time,
}

impl Agenda for Queues {
    #[inline(always)]
    fn parcels(&mut self) -> &mut Parcels {
        &mut self.parcels
    }

    #[inline(always)]
    fn dispatch(&mut self, time: Time, node: u32, id: ParcelId) {
        let place = self.directory.places[node as usize];
        if place.worker != self.worker {
            self.mail(time, place, id);
        } else if place.shard == self.shard && time < self.end {
            self.wheel.push(self.dial.parcel(time, id).since(self.start_bits));
        } else {
            self.calendar.push(time, place.shard, place.side, self.dial.parcel(time, id));
        }
    }

    #[inline(always)]
    fn wake(&mut self, time: Time, node: u32, port: u32) {
        let ticket = self.dial.wake(time, node, port);
        if time < self.end {
            self.wheel.push(ticket.since(self.start_bits));
        } else {
            self.wake_later(time, ticket);
        }
    }
}

impl Queues {
    #[cold]
    #[inline(never)]
    fn wake_later(&mut self, time: Time, ticket: Ticket) {
        self.calendar.push(time, self.shard, self.side, ticket);
    }

    #[cold]
    #[inline(never)]
    fn mail(&mut self, time: Time, place: Place, id: ParcelId) {
        let earliest = &mut self.earliest_sent[place.side as usize];
        *earliest = time.min(*earliest);
        self.outboxes[usize::from(place.worker)].push(self.parcels[id].at(time));
        self.emptied.push(id);
    }

    /// Takes in an event for one of this worker's nodes, while no shard is running.
    #[inline]
    pub fn receive(&mut self, event: &Event) {
        let id = self.parcels.add(event);
        self.file(event, id);
    }

    #[inline(always)]
    fn file(&mut self, event: &Event, id: ParcelId) {
        let place = self.directory.places[event.node as usize];
        self.calendar.push(event.time, place.shard, place.side, self.dial.parcel(event.time, id));
    }

    /// Takes in the mail of the step before, in the parcels that its own mail left empty.
    #[inline(never)]
    fn receive_all(&mut self, inboxes: &mut [Vec<Event>]) {
        for inbox in inboxes {
            for event in inbox.iter() {
                prefetch(std::ptr::from_ref(event).wrapping_add(2 * MAIL_AHEAD));
                if let Some(&later) = self.emptied.get(self.emptied.len().wrapping_sub(MAIL_AHEAD)) {
                    self.parcels.prefetch(later);
                }
                if let Some(id) = self.emptied.pop() {
                    self.parcels[id].fill(event);
                    self.file(event, id);
                } else {
                    self.receive(event);
                }
            }
            inbox.clear();
        }
        self.emptied.drain(..).for_each(|id| self.parcels.discard(id));
    }

    /// The first window in which this side has an event, here or in the mail from here.
    #[inline]
    pub fn next_window(&self, side: Side) -> Option<u64> {
        let sent = Some(self.earliest_sent[side as usize]).filter(|time| *time != Time::NEVER);
        sent.map(|time| self.beat.window_of(time, side)).into_iter().chain(self.calendar.next_window(side)).min()
    }

    /// Starts a shard's turn. What a checkpoint cuts off goes back to the calendar.
    #[inline(never)]
    fn load(&mut self, shard: u32) {
        let Queues { dial, start, start_bits, end, side, .. } = *self;
        let last = Ticket(dial.bits(end).wrapping_sub(start_bits).wrapping_sub(1));
        self.shard = shard;
        self.wheel.open();
        self.coming.iter().skip(self.fetched).for_each(|ticket| ticket.prefetch(&self.parcels));
        for &ticket in &self.coming {
            if ticket.since(start_bits) <= last {
                self.wheel.push(ticket.since(start_bits));
            } else {
                std::hint::cold_path();
                self.calendar.push(dial.time(ticket.since(start_bits), start), shard, side, ticket);
            }
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<(Time, Ticket)> {
        self.footprint.fetch_some();
        if let Some(ticket) = self.coming.get(self.fetched) {
            ticket.prefetch(&self.parcels);
            self.fetched += 1;
        }
        let Queues { wheel, dial, start, parcels, salt, .. } = self;
        let ticket = wheel.pop(|ticket| {
            let time = dial.time(ticket, *start);
            time.0.wrapping_sub(start.0) << 34 | ticket.event(time, parcels).rank(*salt)
        })?;
        Some((dial.time(ticket, *start), ticket))
    }

    #[inline(always)]
    fn hand_to(&mut self, node: &mut impl Handler, now: Time, ticket: Ticket) {
        match ticket.task() {
            Task::Wake { port, .. } => node.on_wake(now, port, self),
            Task::Parcel(id) => node.on_parcel(now, id, self),
        }
    }

    /// Runs a shard of one node, whose state can then stay in registers.
    #[inline(never)]
    fn run_alone(&mut self, node: &mut impl Handler, mut digest: Option<&mut u64>) {
        while let Some((now, ticket)) = self.pop() {
            if let Some(digest) = &mut digest {
                self.audit(now, ticket, digest);
            }
            self.hand_to(node, now, ticket);
        }
    }

    #[inline(never)]
    fn run_together<const HOSTS_ALONE: bool>(&mut self, nodes: &mut [Node], digests: &mut [u64]) {
        while let Some((now, ticket)) = self.pop() {
            let node = match ticket.task() {
                Task::Wake { node, .. } => node,
                Task::Parcel(id) => self.parcels[id].node,
            };
            let index = self.directory.indices[node as usize] as usize;
            if let Some(digest) = digests.get_mut(index) {
                self.audit(now, ticket, digest);
            }
            match &mut nodes[index] {
                Node::Host(host) => self.hand_to(host, now, ticket),
                _ if HOSTS_ALONE => unreachable!("the shard holds only hosts"),
                Node::Switch(switch) => self.hand_to(switch, now, ticket),
                Node::CreditSwitch(switch) => self.hand_to(switch, now, ticket),
            }
        }
    }

    #[cold]
    fn audit(&self, now: Time, ticket: Ticket, digest: &mut u64) {
        *digest = ticket.event(now, &self.parcels).fold_into(*digest);
    }
}

impl<'w> Worker<'w> {
    pub fn new(
        (worker, workers): (u16, usize),
        (nodes, shards): (Vec<Node<'w>>, Vec<Shard>),
        directory: Directory,
        beat: Beat,
        salt: u64,
    ) -> Worker<'w> {
        let ports = shards.iter().map(|shard| shard.ports).sum();
        Worker {
            nodes,
            ports,
            outgrows_cache: ports > PORTS_IN_CACHE,
            events_until_survey: ports * 8,
            digests: Vec::new(),
            queues: Queues {
                worker,
                beat,
                dial: Dial::new(beat.width),
                salt,
                start_bits: 0,
                parcels: Parcels::for_ports(ports),
                wheel: Wheel::new(),
                footprint: Footprint::default(),
                coming: Vec::new(),
                fetched: 0,
                calendar: Calendar::new(beat, shards.len()),
                outboxes: vec![Vec::new(); workers],
                emptied: Vec::new(),
                earliest_sent: [Time::NEVER; 2],
                directory,
                shard: 0,
                side: Side::Late,
                start: Time::ZERO,
                end: Time::ZERO,
            },
            shards,
            inboxes: vec![Vec::new(); workers],
            active_shards: Vec::new(),
            handled: 0,
        }
    }

    /// Keeps a digest for each node, and takes the paths of a large fabric however small this one is.
    pub fn begin_audit(&mut self) {
        self.digests = vec![0; self.nodes.len()];
        self.outgrows_cache = true;
    }

    pub fn run(&mut self, step: Step) {
        let queues = &mut self.queues;
        queues.calendar.advance(step.first_window);
        queues.receive_all(&mut self.inboxes);
        queues.earliest_sent = [Time::NEVER; 2];
        (queues.side, queues.start, queues.end) = (step.side, queues.beat.start(step.window, step.side), step.end);
        queues.start_bits = queues.dial.bits(queues.start);
        self.active_shards.clear();
        queues.calendar.open(step.window, step.side, &mut self.active_shards);
        self.handled = 0;
        self.look_ahead(0, step.window);
        for turn in 0..self.active_shards.len() {
            let shard = self.active_shards[turn];
            self.queues.load(shard);
            self.handled += self.queues.coming.len();
            self.look_ahead(turn + 1, step.window);
            let members = &self.shards[shard as usize].nodes;
            match &mut self.nodes[members.clone()] {
                [Node::Switch(switch)] => self.queues.run_alone(switch, self.digests.get_mut(members.start)),
                [Node::CreditSwitch(switch)] => self.queues.run_alone(switch, self.digests.get_mut(members.start)),
                // Hosts are numbered first.
                [.., Node::Host(_)] => self.queues.run_together::<true>(&mut self.nodes, &mut self.digests),
                _ => self.queues.run_together::<false>(&mut self.nodes, &mut self.digests),
            }
        }
        self.events_until_survey = self.events_until_survey.saturating_sub(self.handled);
        if self.outgrows_cache && self.events_until_survey == 0 {
            self.events_until_survey = self.ports * EVENTS_BETWEEN_SURVEYS;
            let since = Time(step.end.0.saturating_sub(self.queues.beat.width.0 * IDLE_WINDOWS));
            self.queues.footprint.survey(since, self.shards.iter().map(|shard| &self.nodes[shard.nodes.clone()]));
        }
    }

    /// Takes a turn's tickets from the calendar, and fetches what it and the turn after it will need.
    #[inline(never)]
    fn look_ahead(&mut self, turn: usize, window: u64) {
        let Queues { calendar, parcels, footprint, coming, fetched, .. } = &mut self.queues;
        coming.clear();
        *fetched = if self.outgrows_cache { 0 } else { usize::MAX };
        let Some(&shard) = self.active_shards.get(turn) else { return };
        calendar.drain(window, shard, coming);
        if !self.outgrows_cache {
            return;
        }
        let nodes = &self.nodes[self.shards[shard as usize].nodes.clone()];
        nodes.iter().take(coming.len()).for_each(|node| node.prefetch_queues(parcels));
        if let Some(&later) = self.active_shards.get(turn + 1) {
            footprint.want(later);
            calendar.prefetch(window, later);
        }
    }
}
