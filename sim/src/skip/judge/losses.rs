//! Whether a link's losses could cause timeouts that a window was too short to see.
//!
//! Most losses are repaired within a round trip. One of the last packet of a message, or of a packet of the repair, waits
//! for a timer instead, and can cost as much as thousands of the others.

use super::{Doubt, Judge, require};
use crate::engine::Engine;
use crate::setup::ConnectionProfile;
use crate::skip::watched::WatchedFlow;
use crate::skip::window::LINK_LOSSES;
use crate::units::Span;

/// With 95% confidence, a window that saw none would see no more than this on average.
const MOST_UNSEEN: f64 = 3.0;
/// A repair fails if its NAK or its first packet is lost.
const PACKETS_OF_A_REPAIR: f64 = 2.0;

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
        let mut weigh = |flow: &WatchedFlow, has_more_behind: bool| {
            if !flow.has_resent_since(engine, world) {
                return;
            }
            let profile = world.connection(flow.sender);
            let bytes = flow.moved_since(engine, world) as f64;
            let loss_share = losses * f64::from(profile.reliability.mtu) / bytes;
            let of_a_loss = if has_more_behind { PACKETS_OF_A_REPAIR * loss_share } else { 1.0 };
            let timeouts = (losses * of_a_loss).min(MOST_UNSEEN);
            let stake = &mut at_stake[usize::from(profile.traffic)];
            *stake = f64::max(*stake, bytes / picos * timeouts * longest_first_timeout(profile).0 as f64 / picos);
        };
        window.flows.iter().for_each(|flow| weigh(flow, true));
        window.requests.iter().for_each(|sender| weigh(sender, false));
        require(self.are_within_error(&at_stake), Doubt::Noisy)
    }
}
