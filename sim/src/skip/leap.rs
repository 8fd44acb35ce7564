//! Carries out one jump: counts what would have happened in it, and then brings every date nearer.

use std::collections::BTreeSet;

use super::ramp::Ramps;
use super::skipper::Stage;
use super::totals::Gains;
use super::watched::{WatchedFlow, delivered};
use super::window::{DROPS, LINK_LOSSES, Window};
use super::{Cut, Jump, Watch};
use crate::engine::Engine;
use crate::probes::every_port;
use crate::random::scramble;
use crate::run::{host_mut, hosts};
use crate::setup::World;
use crate::units::Span;

pub(crate) struct Leap<'w> {
    pub cut: Cut,
    window: Window,
    gains: Gains,
    /// The payload a picosecond that those amount to.
    goodput: f64,
    ramps: Ramps<'w>,
    elapsed: Span,
    /// What each of the window's flows had delivered before it.
    delivered: Vec<u64>,
}

/// If links lost frames in the window, they do so often enough to be multiplied. If not, each loss ends a jump.
pub(super) fn counts_down_to_losses(window: &Window) -> bool {
    window.mean(|batch| batch.counts[LINK_LOSSES]) == 0.0
}

/// How many windows like the last would pass before any link loses a frame.
pub(super) fn windows_to_next_loss<'w>(engine: &impl Engine<'w>, world: &World) -> f64 {
    every_port(world).map(|(id, port)| engine.node(id).link(port).windows_to_next_loss()).fold(f64::INFINITY, f64::min)
}

/// A sender of TCP cannot tell a delayed ACK, which moves with a jump, from a loss, whose timer must keep its date. So no
/// jump is made while one counts as silent and is owed an ACK, or waits for the ACK of a lone segment that never arrived.
fn delayed_acks_mislead<'w>(engine: &mut impl Engine<'w>, world: &World, watch: Watch) -> bool {
    let mut owing = BTreeSet::new();
    // Each sender that has waited for a while, and whether it counts as silent.
    let mut waiting = Vec::new();
    for host in hosts(engine, world) {
        host.each_connection(watch.now, |connection| {
            let acks = connection.delayed_acks;
            owing.extend(acks.is_owed.then_some(connection.endpoint));
            let silent_since = connection.silence.map(|silence| silence.since);
            let has_waited = silent_since.or(acks.awaited_since).is_some_and(|since| since < watch.lately());
            waiting.extend(has_waited.then_some((connection.endpoint, silent_since.is_some())));
        });
    }
    waiting.into_iter().any(|(sender, is_silent)| is_silent == owing.contains(&world.endpoints[sender as usize].peer))
}

/// How long a jump may be before a flow runs out of bytes that it can skip, or a link loses a frame.
pub(super) fn room<'w>(engine: &mut impl Engine<'w>, world: &World, window: &Window, ramps: &Ramps) -> Span {
    if delayed_acks_mislead(engine, world, window.watch()) {
        return Span::ZERO;
    }
    let mut room = f64::INFINITY;
    let mut flows = window.flows.iter().enumerate().peekable();
    for id in 0..world.host_count() as u32 {
        for (issuer, bytes) in host_mut(engine, id).skippable_bytes() {
            let Some((nth, _)) = flows.next_if(|(_, flow)| flow.issuer == issuer) else { return Span::ZERO };
            let rate = ramps.ceiling(nth).unwrap_or_else(|| window.mean(|batch| batch.flows[nth]));
            // A flow that stands still with nothing to skip gives NaN, which `min` passes over.
            room = room.min(bytes as f64 / rate);
        }
    }
    if counts_down_to_losses(window) {
        // A jump mostly lands between two messages. It stops short by a random part of a window, or mostly first
        // packets would be lost.
        let short_by = scramble(window.since.0) as f64 / u64::MAX as f64;
        room = room.min((windows_to_next_loss(engine, world) - short_by) * window.watch().length().0 as f64);
    }
    Span(room as u64)
}

/// Whether every flow stands still, or runs unhindered at its `max_rate` and so keeps its beat through a jump.
pub(super) fn keeps_phases<'w>(engine: &mut impl Engine<'w>, world: &World, window: &Window) -> bool {
    let is_unhindered = !window.has_marks()
        && window.mean(|batch| batch.counts[DROPS]) == 0.0
        && (0..window.peaks.len()).all(|port| !window.is_paused_in_turns(port));
    let is_known = |(nth, flow): (usize, &WatchedFlow)| {
        let host = host_mut(engine, world.endpoints[flow.sender as usize].host);
        host.has_beat(flow.sender, window.watch()) || window.mean(|batch| batch.flows[nth]) == 0.0
    };
    is_unhindered && window.flows.iter().enumerate().all(is_known)
}

impl<'w> Leap<'w> {
    /// `window` ends where it starts, and `steady` is the one in which the `gains` were made. They are mostly the same.
    pub(super) fn new(
        stage: &mut Stage<'_, 'w, impl Engine<'w>>,
        mut window: Window,
        (steady, gains): (&Window, Gains),
        ramps: Ramps<'w>,
        cut: Cut,
    ) -> Self {
        let delivered = window.flows.iter().map(|flow| delivered(stage.engine, stage.world, flow.issuer)).collect();
        let goodput = steady.mean(|batch| batch.goodput.iter().sum());
        window.peaks.clone_from(&steady.peaks);
        Leap { cut, window, gains, goodput, ramps, elapsed: Span::ZERO, delivered }
    }

    /// Counts all that happens until this long into the jump.
    pub fn advance(&mut self, stage: &mut Stage<'_, 'w, impl Engine<'w>>, until: Span) {
        stage.counters().add(&self.gains, std::mem::replace(&mut self.elapsed, until), until);
        self.ramps.count(stage.engine, stage.world, until);
        for ((node, port), peak) in every_port(stage.world).zip(&self.window.peaks) {
            stage.sampler.raise_peak(node, port, *peak);
        }
    }

    /// Whether every rate stays as it is.
    pub fn is_level(&self) -> bool {
        !self.ramps.any_rises()
    }

    /// The payload a picosecond that the fabric delivers at its end.
    pub(super) fn last_goodput(&self) -> f64 {
        self.goodput + self.ramps.gain()
    }

    pub(super) fn land(self, engine: &mut impl Engine<'w>, world: &World) {
        let watch = self.window.watch();
        let jump = Jump { since: watch.since, now: watch.now, length: self.cut.length };
        let sent = self.window.flows.iter().zip(self.delivered);
        let sent = Vec::from_iter(sent.map(|(flow, before)| (flow, delivered(engine, world, flow.issuer) - before)));
        let host_of = |endpoint: u32| world.endpoints[endpoint as usize].host;
        for own in sent.chunk_by(|one, other| host_of(one.0.issuer) == host_of(other.0.issuer)) {
            let host = host_mut(engine, host_of(own[0].0.issuer));
            let unsent = host.skip_bytes(own.iter().map(|(_, bytes)| *bytes));
            // Only whole packets can be taken out of a message, and the rest is still to be delivered.
            for ((flow, _), bytes) in own.iter().zip(unsent) {
                let end = world.endpoints[flow.sender as usize];
                host_mut(engine, end.peer_host).add_delivered(end.peer, -(bytes as i64));
            }
        }
        self.ramps.land(engine, world, jump.length);
        let mut events = Vec::new();
        for id in 0..world.nodes.len() as u32 {
            engine.node_mut(id).skip(&jump, counts_down_to_losses(&self.window), &mut events);
        }
        events.into_iter().for_each(|event| engine.schedule(event));
    }
}
