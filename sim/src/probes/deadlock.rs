//! Finds queues that wait on each other for good.
//!
//! Only a departure from an ingress account lifts its pause. So a paused queue is stuck if all that the pausing account
//! holds lies in queues that are stuck too. The largest set of which this holds is the deadlock.
//! With credits it is enough that the stuck packets leave no room for one more.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Engine;
use crate::faults::Effect;
use crate::link::{LossPattern, WatchdogAction};
use crate::setup::World;
use crate::units::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockedQueue {
    pub node: u32,
    pub port: u32,
    pub priority: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deadlock {
    /// Each waits on the next, and the last on the first.
    pub cycle: Vec<BlockedQueue>,
}

impl Deadlock {
    /// Whether a watchdog, or a fault that is still to come, will set some port of the cycle going again.
    pub(crate) fn will_be_broken(&self, world: &World, now: Time) -> bool {
        self.cycle.iter().any(|queue| {
            let spec = world.port(queue.node, queue.port);
            let profile = world.profile_of(spec);
            let goes_down = spec.losses.iter().any(|loss| loss.pattern == LossPattern::Down && loss.from >= now);
            let ends = [(queue.node, queue.port), (spec.peer, spec.peer_port)];
            let loses_pfc = ends.iter().any(|&(node, port)| {
                world
                    .incidents_at(node)
                    .iter()
                    .any(|incident| incident.effect == Effect::PfcOff(port) && incident.from >= now)
            });
            goes_down || loses_pfc || profile.watchdog.is_some_and(|rules| rules.action != WatchdogAction::Alert)
        })
    }
}

/// Looks for deadlocks, but not again and again while nothing moves, so that a stalled fabric costs next to nothing.
#[derive(Clone, Default)]
pub(crate) struct DeadlockDetector {
    frames: u64,
    /// Looks in a row that found no frame sent since the one before.
    still: u32,
    last: Option<Deadlock>,
}

impl DeadlockDetector {
    pub fn look<'w>(&mut self, engine: &impl Engine<'w>, world: &World, now: Time, is_last: bool) -> Option<Deadlock> {
        let sent_by = |node: u32| {
            (0..world.nodes[node as usize].ports.len() as u32)
                .map(move |port| engine.node(node).link(port).frames_sent())
        };
        let frames = (world.host_count() as u32..world.nodes.len() as u32).flat_map(sent_by).sum();
        self.still = if std::mem::replace(&mut self.frames, frames) == frames { self.still + 1 } else { 0 };
        // A pause takes a while to count as firm, so a still fabric is looked at ever more seldom, and not just once.
        if is_last || self.still == 0 || self.still.is_power_of_two() {
            self.last = find_deadlock(engine, world, now);
        }
        self.last.clone()
    }
}

fn find_deadlock<'w>(engine: &impl Engine<'w>, world: &World, now: Time) -> Option<Deadlock> {
    // For each queue, the account that holds it back and the bytes in that account.
    let mut held_by = BTreeMap::new();
    for node in world.host_count() as u32..world.nodes.len() as u32 {
        for (port, priority) in engine.node(node).blocked_queues() {
            let spec = world.port(node, port);
            if let Some((account, bytes)) = engine.node(spec.peer).firm_hold(spec.peer_port, priority, now) {
                held_by.insert(BlockedQueue { node, port, priority }, ((spec.peer, account), bytes));
            }
        }
    }
    // A switch with no such queue will let its neighbours go. That rules out a storm's deep queues without walking them.
    loop {
        let switches = BTreeSet::from_iter(held_by.keys().map(|queue| queue.node));
        let before = held_by.len();
        held_by.retain(|_, ((holder, _), _)| switches.contains(holder));
        if held_by.len() == before {
            break;
        }
    }
    // For each account, the bytes that it has in each of those queues.
    let mut waiting: BTreeMap<_, BTreeMap<BlockedQueue, u32>> = BTreeMap::new();
    for &queue in held_by.keys() {
        let pool = engine.pool_of(queue.node);
        for (account, bytes) in engine.node(queue.node).queued_charges(queue.port, queue.priority, pool) {
            *waiting.entry((queue.node, account)).or_default().entry(queue).or_default() += bytes;
        }
    }
    let mut stuck: BTreeSet<BlockedQueue> = held_by.keys().copied().collect();
    let waits_on = |queue: &BlockedQueue| waiting.get(&held_by[queue].0).into_iter().flatten();
    loop {
        let stuck_bytes =
            |queue| waits_on(queue).filter(|(next, _)| stuck.contains(next)).map(|(_, bytes)| bytes).sum();
        let free: Vec<_> = stuck.iter().filter(|queue| held_by[queue].1.max(1) > stuck_bytes(queue)).copied().collect();
        if free.is_empty() {
            break;
        }
        stuck.retain(|queue| free.binary_search(queue).is_err());
    }
    let mut walk = vec![*stuck.first()?];
    loop {
        let next = *waits_on(walk.last()?).find(|(next, _)| stuck.contains(next))?.0;
        match walk.iter().position(|queue| *queue == next) {
            Some(start) => return Some(Deadlock { cycle: walk.split_off(start) }),
            None => walk.push(next),
        }
    }
}
