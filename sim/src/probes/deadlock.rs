//! Finds queues that wait on each other for good.
//!
//! Only a departure from an ingress account lifts its pause. So a paused queue is stuck if all that the pausing account
//! holds lies in queues that are stuck too. The largest set of which this holds is the deadlock.
//! With credits it is enough that the stuck packets leave no room for one more.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Engine;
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

pub(crate) fn find_deadlock<'w>(engine: &impl Engine<'w>, world: &World, now: Time) -> Option<Deadlock> {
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
    // For each account, the bytes that it has in each of those queues.
    let mut waiting: BTreeMap<_, BTreeMap<BlockedQueue, u32>> = BTreeMap::new();
    for &queue in held_by.keys() {
        for (account, bytes) in engine.node(queue.node).queued_charges(queue.port, queue.priority) {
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
