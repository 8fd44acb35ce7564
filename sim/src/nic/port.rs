//! A NIC port's choice of what to send: a priority, then its waiting ACKs and CNPs, then its queue pairs in turn.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::queue_pair::QueuePair;
use crate::engine::{Agenda, Charge, Footprint, Parcels, Queue};
use crate::link::Link;
use crate::packet::Packet;
use crate::setup::{Classifier, PRIORITIES, World};
use crate::units::Time;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Class {
    replies: Queue,
    /// The slots of the first and the last queue pair that is ready, if any is. Each names the one behind it.
    ready: (u32, u32),
}

/// A queue pair whose turn it is, its priority, and the mask that this was chosen from.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub slot: u32,
    pub priority: u8,
    pub eligible: u8,
}

/// What every packet touches comes first.
#[repr(C, align(64))]
pub(super) struct Port<'w> {
    pub link: Link,
    pub classifier: &'w Classifier,
    node: u32,
    index: u32,
    /// The earliest wake-up that is pending. Any other is stale.
    wake_at: Time,
    /// Before this, the host cannot feed it another packet. ACKs and CNPs need no host.
    pub data_after: Time,
    /// When the first of `paced` is due.
    paced_until: Time,
    /// Goes to the back only when the port is next free, so that a newcomer does not wait behind it twice.
    last_served: Option<u32>,
    /// Masks of priorities.
    with_replies: u8,
    with_ready: u8,
    replies_ignoring_pause: u8,
    classes: [Class; PRIORITIES],
    paced: BinaryHeap<Reverse<(Time, u32)>>,
}

impl<'w> Port<'w> {
    pub fn new(world: &'w World, node: u32, index: u32, replies_ignore_pause: bool) -> Port<'w> {
        Port {
            link: Link::new(world, node, index),
            classifier: &world.profile_of(world.port(node, index)).classifier,
            node,
            index,
            wake_at: Time::NEVER,
            data_after: Time::ZERO,
            with_replies: 0,
            with_ready: 0,
            replies_ignoring_pause: if replies_ignore_pause { u8::MAX } else { 0 },
            paced_until: Time::NEVER,
            last_served: None,
            paced: BinaryHeap::new(),
            classes: Default::default(),
        }
    }

    pub fn note_footprint(&self, footprint: &mut Footprint) {
        footprint.add_start(self, std::mem::offset_of!(Port, classes));
        self.classes.iter().filter(|class| class.replies.has_been_used()).for_each(|class| footprint.add(class));
        self.link.note_footprint(footprint);
    }

    #[inline(always)]
    pub fn prefetch_reply(&self, parcels: &Parcels) {
        if let Some(class) = self.classes.get(self.with_replies.trailing_zeros() as usize) {
            class.replies.prefetch(parcels);
        }
    }

    #[inline]
    fn replies_allowed(&self) -> u8 {
        self.replies_ignoring_pause | !self.link.paused
    }

    #[inline]
    fn eligible(&self, now: Time) -> u8 {
        let fed = if self.data_after <= now { self.with_ready } else { 0 };
        self.with_replies & self.replies_allowed() | fed & !self.link.paused
    }

    #[inline(always)]
    pub fn send_reply(&mut self, now: Time, packet: Packet, agenda: &mut impl Agenda) {
        let (priority, id) = (self.classifier.priority(packet.marking), agenda.parcels().pack(packet));
        if (self.link.busy_until <= now) & (self.wake_at > now) & (self.replies_allowed() >> priority & 1 != 0) {
            return self.link.forward(now, id, priority, agenda);
        }
        let charge = Charge { bytes: packet.length.into(), account: 0 };
        self.classes[usize::from(priority)].replies.push(agenda.parcels(), id, charge);
        self.with_replies |= 1 << priority;
        self.wake_inline(now, agenda);
    }

    /// On InfiniBand a packet uses its lane's credit from its arrival until the host takes it.
    #[inline]
    pub fn note_arrival(&mut self, packet: &Packet) {
        if self.link.credited {
            self.link.hold(self.classifier.priority(packet.marking), packet.length);
        }
    }

    #[inline]
    pub fn note_taken(&mut self, now: Time, packet: &Packet, agenda: &mut impl Agenda) {
        if self.link.credited {
            self.link.return_credit(now, self.classifier.priority(packet.marking), packet.length, agenda);
            self.wake_if_ready(now, agenda);
        }
    }

    #[inline(never)]
    pub fn pass_through(&mut self, now: Time, packet: Packet, agenda: &mut impl Agenda) {
        self.note_arrival(&packet);
        self.note_taken(now, &packet, agenda);
    }

    /// Takes in a queue pair that has a packet to send.
    #[inline(always)]
    pub fn enlist(&mut self, now: Time, slot: u32, pairs: &mut [QueuePair]) {
        let pair = &mut pairs[slot as usize];
        pair.scheduled = true;
        let (due, priority) = (pair.next_send(now), pair.priority % PRIORITIES as u8);
        if due > now {
            return self.pace(due, slot);
        }
        let (first, last) = &mut self.classes[usize::from(priority)].ready;
        *if self.with_ready >> priority & 1 == 0 { first } else { &mut pairs[*last as usize].behind } = slot;
        *last = slot;
        self.with_ready |= 1 << priority;
    }

    #[inline(never)]
    fn pace(&mut self, due: Time, slot: u32) {
        self.paced.push(Reverse((due, slot)));
        self.paced_until = self.paced_until.min(due);
    }

    #[cold]
    #[inline(never)]
    fn enlist_paced(&mut self, now: Time, pairs: &mut [QueuePair]) {
        while let Some(&Reverse((due, slot))) = self.paced.peek()
            && due <= now
        {
            self.paced.pop();
            self.enlist(now, slot, pairs);
        }
        self.note_first_paced();
    }

    fn note_first_paced(&mut self) {
        self.paced_until = self.paced.peek().map_or(Time::NEVER, |first| first.0.0);
    }

    /// Looks again at a queue pair that may be waiting for a pace that has since quickened.
    pub fn hasten(&mut self, now: Time, slot: u32, pairs: &mut [QueuePair], agenda: &mut impl Agenda) {
        let waiting = self.paced.len();
        self.paced.retain(|entry| entry.0.1 != slot);
        if self.paced.len() < waiting {
            self.note_first_paced();
            self.enlist(now, slot, pairs);
            self.wake_if_ready(now, agenda);
        }
    }

    /// Whether this wake-up is the one awaited, and finds the link free.
    #[inline(always)]
    pub fn is_free_on_wake(&mut self, now: Time, agenda: &mut impl Agenda) -> bool {
        if now != self.wake_at {
            return false;
        }
        self.wake_at = Time::NEVER;
        if self.link.signal_due && self.link.busy_until <= now {
            std::hint::cold_path();
            self.link.send_signal(now, agenda);
        }
        let free = self.link.busy_until <= now;
        if !free {
            self.wake_if_ready(now, agenda);
        }
        free
    }

    /// Starts a reply if one goes next. A queue pair that goes next stays scheduled, and its owner must call
    /// [`Port::served`].
    #[inline(always)]
    pub fn next_turn(&mut self, now: Time, pairs: &mut [QueuePair], agenda: &mut impl Agenda) -> Option<Turn> {
        if self.paced_until <= now {
            self.enlist_paced(now, pairs);
        }
        if let Some(slot) = self.last_served.take_if(|_| self.data_after <= now) {
            self.enlist(now, slot, pairs);
        }
        let eligible = self.eligible(now);
        if eligible == 0 {
            return None;
        }
        let priority = self.link.choose(eligible);
        let Class { replies, ready: (first, last) } = &mut self.classes[usize::from(priority)];
        if replies.bytes == 0 {
            let slot = *first;
            self.with_ready &= !(u8::from(slot == *last) << priority);
            *first = pairs[slot as usize].behind;
            return Some(Turn { slot, priority, eligible });
        }
        let (id, _) = replies.pop(agenda.parcels());
        self.with_replies &= !(u8::from(replies.bytes == 0) << priority);
        self.link.charge(eligible, priority, &agenda.parcels()[id].packet);
        self.link.forward(now, id, priority, agenda);
        None
    }

    /// Takes back a queue pair that has just started a packet and has another.
    #[inline(always)]
    pub fn served(&mut self, now: Time, slot: u32, pair: &mut QueuePair) {
        let due = pair.next_send(now);
        if due > self.link.busy_until.max(self.data_after).max(now) {
            self.pace(due, slot);
        } else {
            self.last_served = Some(slot);
        }
    }

    /// Makes the port look again as soon as it could send.
    #[inline(never)]
    pub fn wake_if_ready(&mut self, now: Time, agenda: &mut impl Agenda) {
        self.wake_inline(now, agenda);
    }

    /// The same, for the paths that most packets take.
    #[inline(always)]
    pub fn wake_inline(&mut self, now: Time, agenda: &mut impl Agenda) {
        let urgent = (self.with_replies & self.replies_allowed() != 0) | self.link.signal_due;
        let ready = (self.with_ready & !self.link.paused != 0) | self.last_served.is_some();
        let data_due = select_unpredictable(ready, Time::ZERO, self.paced_until).max(self.data_after);
        let time = select_unpredictable(urgent, Time::ZERO, data_due).max(now).max(self.link.busy_until);
        if time < self.wake_at {
            self.wake_at = time;
            agenda.wake(time, self.node, self.index);
        }
    }
}
