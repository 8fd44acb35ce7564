//! Whether a link's losses could cause timeouts that a window was too short to see.
//!
//! Most losses are repaired within a round trip. One of the last packet of a message, or of a packet of the repair, waits
//! for a timer instead, and can cost as much as thousands of the others.

use super::{Doubt, Judge, require};
use crate::engine::Engine;
use crate::run::host_mut;
use crate::setup::ConnectionProfile;
use crate::skip::window::LINK_LOSSES;
use crate::units::Span;

/// With 95% confidence, a window that saw none would see no more than this on average.
const MOST_UNSEEN: f64 = 3.0;
/// A repair fails if its NAK or its first packet is lost.
const PACKETS_OF_A_REPAIR: f64 = 2.0;
/// TCP needs so many segments behind a lost one to hear of it.
const PACKETS_OF_A_TAIL: f64 = 3.0;

fn longest_first_timeout(profile: &ConnectionProfile) -> Span {
    let rules = &profile.reliability;
    match profile.tcp() {
        Some(tcp) => tcp.min_rto,
        None => rules.adaptive.map_or(rules.ack_timeout, |adaptive| adaptive.longest_first().min(rules.ack_timeout)),
    }
}

impl Judge<'_> {
    /// Call if the window had no timeout.
    pub(super) fn unseen_timeouts<'w>(&self, engine: &mut impl Engine<'w>) -> Result<(), Doubt> {
        let Judge { window, world, .. } = *self;
        let picos = self.window_length().0 as f64;
        let losses = window.mean(|batch| batch.counts[LINK_LOSSES]) * picos;
        if losses == 0.0 {
            return Ok(());
        }
        // They may all fall on any one connection that has suffered, which then stands still.
        let mut at_stake = vec![0.0; world.traffic_count];
        for flow in window.flows.iter().chain(&window.requests) {
            if !flow.has_resent_since(engine, world) {
                continue;
            }
            let profile = world.connection(flow.sender);
            let packet = f64::from(profile.reliability.mtu);
            let bytes = flow.moved_since(engine, world) as f64;
            let unsent = host_mut(engine, world.endpoints[flow.sender as usize].host).unsent_bytes(flow.sender) as f64;
            let in_a_repair = PACKETS_OF_A_REPAIR * losses * packet / bytes;
            let in_a_tail = PACKETS_OF_A_TAIL * packet / unsent;
            let timeouts = (losses * (in_a_repair + in_a_tail).min(1.0)).min(MOST_UNSEEN);
            let stake = &mut at_stake[usize::from(profile.traffic)];
            *stake = f64::max(*stake, bytes / picos * timeouts * longest_first_timeout(profile).0 as f64 / picos);
        }
        require(self.are_within_error(&at_stake), Doubt::Noisy)
    }
}
