//! Traces each pause and credit stall to its root, with no view of the whole fabric.
//!
//! A node that holds a link back names the cause: itself, or whatever holds back the port that it is waiting for. The
//! name crosses the link as a probe of no size, and only when it changes. Nothing that a device does depends on it.

use super::skip::HOLDS;
use super::{Link, Rare};
use crate::engine::{Cause, Event, Scheduler};
use crate::packet::Packet;
use crate::skip::{Tally, add_to};
use crate::units::{Span, Time};

/// News of a root travels this many links at most, so that it cannot circle a deadlock for ever.
pub(crate) const ROOT_REACH: u32 = 32;

/// A host's port that is not being drained, or a switch's port that has more to send than it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Root {
    pub node: u32,
    pub port: u32,
}

/// How long one root held one port back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    /// `None` if the peer had room, and its credits were only too few for the round trip.
    pub root: Option<Root>,
    pub time: Span,
    /// It all lies between these.
    pub from: Time,
    pub until: Time,
}

#[derive(Clone, Default)]
pub(super) struct Tracer {
    heard: Option<Root>,
    heard_at: Time,
    /// The time held back that `holds` accounts for.
    counted: Span,
    holds: Vec<Hold>,
    told: Option<Root>,
    told_at: Time,
    /// The port of this switch that what came in here is mostly waiting for.
    pub waits_for: Option<u32>,
}

fn add(holds: &mut Vec<Hold>, new: Hold) {
    match holds.iter_mut().find(|hold| hold.root == new.root) {
        _ if new.time == Span::ZERO => {}
        Some(hold) => (hold.time, hold.until) = (hold.time + new.time, new.until),
        None => {
            // Most ports have a few roots at most, and a large fabric has many ports.
            holds.reserve_exact(1);
            holds.push(new);
        }
    }
}

impl Link {
    fn open_hold(&self, now: Time) -> Hold {
        let tracer = &self.rare.tracer;
        let receiver = &self.rare.receiver;
        let time = Span(receiver.time_paused(now).0.saturating_sub(tracer.counted.0));
        Hold { root: tracer.heard, time, from: tracer.heard_at, until: receiver.last_paused(now) }
    }

    /// Returns how much further the news may go.
    pub fn on_root(&mut self, event: &Event) -> u32 {
        let hold = self.open_hold(event.time);
        let tracer = &mut self.rare.tracer;
        // Credits run out a little before the buffer is seen to fill, so the first root takes the stalls before it.
        if tracer.heard.is_some() {
            tracer.counted += hold.time;
            add(&mut tracer.holds, hold);
        }
        (tracer.heard, tracer.heard_at) =
            (Some(Root { node: event.packet.destination, port: event.packet.endpoint }), event.time);
        event.packet.sequence
    }

    /// Why `backlog` bytes wait to leave here. A port that was held back until just now is still a victim.
    #[inline]
    pub fn root_of_backlog(&self, now: Time, backlog: u32) -> Root {
        let lately = || now.since(self.rare.receiver.last_paused(now)) < self.byte_time.of(backlog.min(1 << 17));
        let own = Root { node: self.rare.node, port: self.rare.port };
        self.rare.tracer.heard.filter(|_| self.paused != 0 || lately()).unwrap_or(own)
    }

    /// Tells the peer why it is held back, unless it knows.
    #[inline]
    pub fn tell_root(&mut self, now: Time, root: Root, reach: u32, scheduler: &mut impl Scheduler) {
        let rare = &mut *self.rare;
        if reach > 0 && rare.tracer.told.replace(root) != Some(root) {
            // No two probes may arrive at one instant, as their order would then be open.
            rare.tracer.told_at = (now + rare.pause_delay).max(rare.tracer.told_at + Span(1));
            let packet =
                Packet { destination: root.node, endpoint: root.port, sequence: reach - 1, ..Packet::default() };
            scheduler.schedule(Event {
                time: rare.tracer.told_at,
                node: self.peer,
                index: self.peer_port,
                cause: Cause::Root,
                packet,
            });
        }
    }

    /// For a host, which is always its own root.
    pub fn blame_self(&mut self, now: Time, scheduler: &mut impl Scheduler) {
        self.tell_root(now, Root { node: self.rare.node, port: self.rare.port }, ROOT_REACH, scheduler);
    }

    #[inline]
    pub fn waits_for(&mut self) -> &mut Option<u32> {
        &mut self.rare.tracer.waits_for
    }

    /// Shows the time for which each root has held it back.
    pub(super) fn each_hold(&mut self, now: Time, tally: &mut Tally) {
        let open = self.open_hold(now);
        let Rare { tracer, port, .. } = &mut *self.rare;
        if open.root.is_some() {
            tracer.counted += open.time;
            add(&mut tracer.holds, open);
        }
        for (nth, hold) in (0..).zip(&mut tracer.holds) {
            tracer.counted.0 += add_to(&mut hold.time.0, [*port, HOLDS, nth], tally);
        }
    }

    pub fn take_holds(&mut self, now: Time) -> Vec<Hold> {
        let mut holds = std::mem::take(&mut self.rare.tracer.holds);
        add(&mut holds, self.open_hold(now));
        holds
    }
}
