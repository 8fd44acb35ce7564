//! Gives each new connection the UDP ports that switches hash, as the *entropy* of each of its ends.

use std::collections::HashMap;

use rdmasim_sim::packet::Packet;
use rdmasim_sim::routes::{HashInputs, PathHash};
use rdmasim_sim::setup::World;

const ROCE_UDP_PORT: u16 = 4791;
/// The first connection from one host to another has this source port, and each later one the next.
const FIRST_SOURCE_PORT: u16 = 10_000;
/// Flows that arrive in a run take the ports from here up.
const FIRST_EPHEMERAL_PORT: u16 = 0xc000;

/// For the connections that are made before a run.
pub(crate) struct Addresses {
    source_ports: HashMap<[u32; 2], u16>,
    /// For each host, the queue pairs so far that it opened and that it accepted. They are counted apart, or in a ring
    /// every sender would get the same port.
    bond_turns: Vec<[usize; 2]>,
}

impl Addresses {
    pub fn new(world: &World) -> Addresses {
        Addresses { source_ports: HashMap::new(), bond_turns: vec![[0; 2]; world.host_count()] }
    }

    /// An end that is `in_turn` leaves by the next of its host's ports.
    pub fn next(&mut self, world: &World, hosts: [u32; 2], udp_port: Option<u16>, in_turn: [bool; 2]) -> [u32; 2] {
        let source_port = self.source_ports.entry(hosts).and_modify(|port| *port = port.wrapping_add(1));
        let ports = [*source_port.or_insert(FIRST_SOURCE_PORT), udp_port.unwrap_or(ROCE_UDP_PORT)];
        let turns = [0, 1].map(|end| {
            let turn = &mut self.bond_turns[hosts[end] as usize][end];
            in_turn[end].then(|| std::mem::replace(turn, *turn + 1))
        });
        entropies(world, hosts, ports, turns)
    }
}

/// For a flow that arrives in a run. They follow from its sender's count of arrivals, and from no other connection, so that
/// it takes the same path whatever was skipped before it.
pub(crate) fn of_arrival(world: &World, hosts: [u32; 2], serial: u16, in_turn: [bool; 2]) -> [u32; 2] {
    let turns = in_turn.map(|in_turn| in_turn.then_some(serial.into()));
    entropies(world, hosts, [FIRST_EPHEMERAL_PORT | serial, ROCE_UDP_PORT], turns)
}

/// An end that has a turn leaves by that one of its host's ports.
fn entropies(world: &World, hosts: [u32; 2], ports: [u16; 2], turns: [Option<usize>; 2]) -> [u32; 2] {
    [(0, 1), (1, 0)].map(|(near, far)| {
        let entropy = world.hash.entropy(hosts[near], hosts[far], ports[near], ports[far]);
        let Some(nth) = turns[near] else { return entropy };
        steered(world, [hosts[near], hosts[far]], entropy, (2 * nth + near) as u16, nth)
    })
}

/// A host picks its port by the hash, so this looks for a source port that the hash takes to the nth that leads to the
/// peer. `usual` is tried first, and `salt` keeps connections apart.
pub(crate) fn steered(world: &World, [host, destination]: [u32; 2], usual: u32, salt: u16, nth: usize) -> u32 {
    // Any other hash reads no port, or is fixed by the addresses of another simulator.
    let PathHash::Seeded { inputs: HashInputs::AddressesAndPorts, .. } = world.hash else { return usual };
    let ports = world.routes.next_ports(host, destination);
    let others = (1..=u16::MAX).map(|port| world.hash.entropy(host, destination, port, salt));
    let leaves_by = |entropy| world.egress_port(host, host, &Packet { destination, entropy, ..Packet::default() });
    [usual].into_iter().chain(others).find(|entropy| leaves_by(*entropy) == ports[nth % ports.len()]).unwrap_or(usual)
}
