//! The connections that a window follows one by one.

use super::SampledLoad;
use crate::engine::Engine;
use crate::nic::CongestionWindow;
use crate::run::host_mut;
use crate::setup::{Endpoint, World};
use crate::units::Time;

/// The payload that both ends of a fixed connection have received.
pub(super) fn delivered<'w>(engine: &mut impl Engine<'w>, world: &World, endpoint: u32) -> u64 {
    let Endpoint { host, peer, peer_host, .. } = world.endpoints[endpoint as usize];
    host_mut(engine, host).totals(endpoint).delivered + host_mut(engine, peer_host).totals(peer).delivered
}

/// A stream, a long flow or one way of a connection that carries requests, as it was when the window began.
#[derive(Clone, Copy)]
pub(super) struct WatchedFlow {
    /// The end that posts its messages.
    pub issuer: u32,
    /// The end from which its payload leaves.
    pub sender: u32,
    pub cnps: u64,
    /// The payload of that end which had been delivered.
    sent: u64,
    /// The same for both ends, and the packets that they had sent again.
    moved: u64,
    resent: u64,
    /// In bits a second, if its controller was raising it by the clock.
    pub recovering_rate: Option<f64>,
    congestion_window: Option<CongestionWindow>,
}

fn sent_by<'w>(engine: &mut impl Engine<'w>, world: &World, sender: u32) -> u64 {
    let Endpoint { peer, peer_host, .. } = world.endpoints[sender as usize];
    host_mut(engine, peer_host).totals(peer).delivered
}

fn resent<'w>(engine: &mut impl Engine<'w>, world: &World, endpoint: u32) -> u64 {
    let Endpoint { host, peer, peer_host, .. } = world.endpoints[endpoint as usize];
    host_mut(engine, host).totals(endpoint).retransmitted + host_mut(engine, peer_host).totals(peer).retransmitted
}

impl WatchedFlow {
    fn new<'w>(engine: &mut impl Engine<'w>, world: &World, [issuer, sender]: [u32; 2], now: Time) -> WatchedFlow {
        let sent = sent_by(engine, world, sender);
        let moved = delivered(engine, world, sender);
        let resent = resent(engine, world, sender);
        let host = host_mut(engine, world.endpoints[sender as usize].host);
        let recovering_rate = host.recovering_rate(sender, now);
        let congestion_window = host.congestion_window(sender);
        WatchedFlow {
            issuer,
            sender,
            cnps: host.totals(sender).cnps,
            sent,
            moved,
            resent,
            recovering_rate,
            congestion_window,
        }
    }

    /// The share by which its congestion window has grown, if it has one that nothing has cut meanwhile.
    pub fn growth_since<'w>(&self, engine: &mut impl Engine<'w>, world: &World) -> Option<f64> {
        let before = self.congestion_window?;
        let now = host_mut(engine, world.endpoints[self.sender as usize].host).congestion_window(self.sender)?;
        (now.cut_at == before.cut_at).then(|| now.bytes.saturating_sub(before.bytes) as f64 / now.bytes as f64)
    }

    /// The most payload a picosecond that its path and its cap allow.
    pub fn ceiling(&self, world: &World) -> f64 {
        let profile = world.connection(self.sender);
        let rules = &profile.reliability;
        let (payload, framing) = profile.tcp().map_or((rules.mtu, &rules.framing), |tcp| (tcp.mss, &tcp.framing));
        let payload_share = f64::from(payload) / (f64::from(payload) + f64::from(framing.header + framing.gap));
        let rates = world.path(self.sender).map(|(node, port)| world.port(node, port).rate.0 as f64);
        // One that sprays may leave by every port of its host.
        let paths = if profile.sprays() {
            world.nodes[world.endpoints[self.sender as usize].host as usize].ports.len()
        } else {
            1
        };
        let of_path = paths as f64 * payload_share * rates.fold(f64::INFINITY, f64::min);
        profile.max_rate.map_or(of_path, |cap| of_path.min(cap.0 as f64)) / 8e12
    }

    pub fn moved_since<'w>(&self, engine: &mut impl Engine<'w>, world: &World) -> u64 {
        delivered(engine, world, self.sender) - self.moved
    }

    pub fn has_resent_since<'w>(&self, engine: &mut impl Engine<'w>, world: &World) -> bool {
        resent(engine, world, self.sender) > self.resent
    }

    pub fn sent_since<'w>(&self, engine: &mut impl Engine<'w>, world: &World) -> u64 {
        sent_by(engine, world, self.sender) - self.sent
    }

    /// The CNPs, or other news of marks, that its sender has had in the window.
    pub fn cnps_since<'w>(&self, engine: &mut impl Engine<'w>, world: &World) -> u64 {
        host_mut(engine, world.endpoints[self.sender as usize].host).totals(self.sender).cnps - self.cnps
    }
}

pub(super) fn watch_flows<'w>(engine: &mut impl Engine<'w>, world: &World, now: Time) -> Vec<WatchedFlow> {
    let mut flows = Vec::new();
    for id in 0..world.host_count() as u32 {
        for issuer in host_mut(engine, id).flows() {
            let has_received = host_mut(engine, id).totals(issuer).delivered > 0;
            let sender = if has_received { world.endpoints[issuer as usize].peer } else { issuer };
            flows.push(WatchedFlow::new(engine, world, [issuer, sender], now));
        }
    }
    flows
}

pub(super) fn watch_requests<'w>(
    engine: &mut impl Engine<'w>,
    world: &World,
    loads: &[SampledLoad],
    now: Time,
) -> Vec<WatchedFlow> {
    let traffics = Vec::from_iter(loads.iter().map(|load| load.traffic));
    let is_used = |end: &u32| {
        traffics.contains(&world.connection(*end).traffic) && world.endpoints[*end as usize].program.is_some()
    };
    let senders = (0..world.endpoints.len() as u32).filter(is_used);
    senders.map(|sender| WatchedFlow::new(engine, world, [sender; 2], now)).collect()
}
