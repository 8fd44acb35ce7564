//! A NIC port's choice of what to send: a priority, then its waiting ACKs and CNPs, then its queue pairs in turn.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::queue_pair::QueuePair;
use crate::engine::{Agenda, Cause, Event};
use crate::link::Link;
use crate::packet::Packet;
use crate::setup::{Classifier, PRIORITIES, World};
use crate::units::Time;

#[derive(Default)]
struct Class {
    replies: VecDeque<Packet>,
    ready: VecDeque<u32>,
}

pub(super) enum Turn {
    Reply(Packet),
    /// The slot of a queue pair that has a packet.
    Pair(u32),
}

pub(super) struct Port<'w> {
    pub link: Link,
    pub classifier: &'w Classifier,
    node: u32,
    index: u32,
    /// The earliest wake-up that is pending. Any other is stale.
    wake_at: Time,
    /// Before this, the host cannot feed it another packet. ACKs and CNPs need no host.
    pub data_after: Time,
    /// Masks of priorities.
    with_replies: u8,
    with_ready: u8,
    replies_ignore_pause: bool,
    /// Goes to the back only when the port is next free, so that a newcomer does not wait behind it twice.
    last_served: Option<u32>,
    paced: BinaryHeap<Reverse<(Time, u32)>>,
    classes: [Class; PRIORITIES],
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
            replies_ignore_pause,
            last_served: None,
            paced: BinaryHeap::new(),
            classes: Default::default(),
        }
    }

    #[inline]
    fn replies_allowed(&self) -> u8 {
        if self.replies_ignore_pause { u8::MAX } else { !self.link.paused }
    }

    #[inline]
    fn eligible(&self, now: Time) -> u8 {
        let fed = if self.data_after <= now { self.with_ready } else { 0 };
        self.with_replies & self.replies_allowed() | fed & !self.link.paused
    }

    #[inline]
    pub fn send_reply(&mut self, now: Time, packet: Packet, agenda: &mut impl Agenda) {
        let priority = self.classifier.priority(packet.marking);
        if self.link.busy_until <= now && self.wake_at > now && self.replies_allowed() >> priority & 1 != 0 {
            return self.link.send(now, packet, priority, agenda);
        }
        self.classes[usize::from(priority)].replies.push_back(packet);
        self.with_replies |= 1 << priority;
        self.wake_if_ready(now, agenda);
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

    /// Takes in a queue pair that has a packet to send.
    #[inline]
    pub fn enlist(&mut self, now: Time, slot: u32, pair: &mut QueuePair) {
        pair.scheduled = true;
        let due = pair.next_send(now);
        if due > now {
            self.paced.push(Reverse((due, slot)));
        } else {
            self.classes[usize::from(pair.priority) % PRIORITIES].ready.push_back(slot);
            self.with_ready |= 1 << pair.priority;
        }
    }

    /// Looks again at a queue pair that may be waiting for a pace that has since quickened.
    pub fn hasten(&mut self, now: Time, slot: u32, pair: &mut QueuePair, agenda: &mut impl Agenda) {
        let waiting = self.paced.len();
        self.paced.retain(|entry| entry.0.1 != slot);
        if self.paced.len() < waiting {
            self.enlist(now, slot, pair);
            self.wake_if_ready(now, agenda);
        }
    }

    /// Whether this wake-up is the one awaited, and finds the link free.
    #[inline]
    pub fn is_free_on_wake(&mut self, now: Time, agenda: &mut impl Agenda) -> bool {
        if now != self.wake_at {
            return false;
        }
        self.wake_at = Time::NEVER;
        if self.link.signal_due && self.link.busy_until <= now {
            self.link.send_signal(now, agenda);
        }
        let free = self.link.busy_until <= now;
        if !free {
            self.wake_if_ready(now, agenda);
        }
        free
    }

    /// What goes next, with its priority and the mask that this was chosen from. The queue pair that is returned
    /// stays scheduled, and its owner must call [`Port::served`].
    #[inline]
    pub fn next_turn(&mut self, now: Time, pairs: &mut [QueuePair]) -> Option<(Turn, u8, u8)> {
        while let Some(&Reverse((due, slot))) = self.paced.peek()
            && due <= now
        {
            self.paced.pop();
            self.enlist(now, slot, &mut pairs[slot as usize]);
        }
        if let Some(slot) = self.last_served.take_if(|_| self.data_after <= now) {
            self.enlist(now, slot, &mut pairs[slot as usize]);
        }
        let eligible = self.eligible(now);
        if eligible == 0 {
            return None;
        }
        let priority = self.link.choose(eligible);
        let class = &mut self.classes[usize::from(priority) % PRIORITIES];
        let turn = class.replies.pop_front().map(Turn::Reply).or_else(|| class.ready.pop_front().map(Turn::Pair))?;
        self.with_replies &= !(u8::from(class.replies.is_empty()) << priority);
        self.with_ready &= !(u8::from(class.ready.is_empty()) << priority);
        Some((turn, priority, eligible))
    }

    /// Takes back a queue pair that has just started a packet and has another.
    #[inline]
    pub fn served(&mut self, now: Time, slot: u32, pair: &mut QueuePair) {
        if pair.next_send(now) > self.link.busy_until.max(self.data_after) {
            self.enlist(now, slot, pair);
        } else {
            self.last_served = Some(slot);
        }
    }

    #[inline]
    pub fn wake_if_ready(&mut self, now: Time, agenda: &mut impl Agenda) {
        let due = if self.with_replies & self.replies_allowed() != 0 || self.link.signal_due {
            now
        } else if self.with_ready & !self.link.paused != 0 || self.last_served.is_some() {
            self.data_after
        } else {
            self.paced.peek().map_or(Time::NEVER, |next| next.0.0.max(self.data_after))
        };
        let time = due.max(now).max(self.link.busy_until);
        if time < self.wake_at {
            self.wake_at = time;
            agenda.schedule(Event::timer(time, self.node, Cause::Transmit, self.index));
        }
    }
}
