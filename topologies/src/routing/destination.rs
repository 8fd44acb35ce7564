//! Forwarding by destination, as in InfiniBand: each switch has one port for each host, whoever sends to it.

use std::collections::HashMap;

use rdmasim_sim::routes::{Attachment, Routes};

use super::{MAX_TABLE_ENTRIES, too_large};
use crate::{Result, Wiring};

/// How a switch picks among the ports that a routing allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// The port with the fewest destinations so far, as OpenSM's min-hop and up-down do.
    LeastUsed,
    /// By the digits of the host's place, counted switch by switch, one for each level, which makes shifts on a fat-tree free of conflict.
    DModK,
}

/// The sets of one port each start after the two that have a meaning of their own.
const FIRST_SET: u32 = 2;

pub fn by_destination(wiring: &Wiring, allowed: &Routes, spread: Spread) -> Result<Routes> {
    let routed: Vec<u32> =
        (0..wiring.node_count()).filter(|node| allowed.rows[*node as usize] != Routes::NO_ROW).collect();
    // A lone switch needs no choice, however many ports it has.
    if allowed.sets.iter().all(|set| set.1 <= 1) {
        return Ok(allowed.clone());
    }
    let (hosts, most_ports) =
        (wiring.host_count(), routed.iter().map(|node| wiring.ports(*node).len() as u32).max().unwrap_or(0));
    if u64::from(hosts) * routed.len() as u64 > MAX_TABLE_ENTRIES || FIRST_SET + most_ports > u16::MAX.into() {
        return Err(too_large(format!("{hosts} destinations from {} nodes", routed.len())));
    }
    let (levels, mut rows) = (wiring.levels(), allowed.rows.clone());
    let mut choices = vec![1_u32; levels.iter().max().map_or(0, |top| *top as usize) + 1];
    for &node in &routed {
        let ups = wiring.ports(node).iter().filter(|end| levels[end.peer as usize] > levels[node as usize]).count();
        let most = &mut choices[levels[node as usize] as usize];
        *most = (ups as u32).max(*most);
    }
    let mut by_switch: Vec<u32> = (0..hosts).collect();
    by_switch.sort_by_key(|host| wiring.ports(*host).first().map(|end| end.peer));
    let mut places = vec![0_u32; hosts as usize];
    (0..).zip(by_switch).for_each(|(place, host)| places[host as usize] = place);
    let mut table = Vec::with_capacity(hosts as usize * routed.len());
    let mut sets: Vec<_> =
        [(0, 0); FIRST_SET as usize].into_iter().chain((0..most_ports).map(|port| (port, 1))).collect();
    let (mut members, mut of_hosts): (Vec<u32>, HashMap<&[u32], u16>) = ((0..most_ports).collect(), HashMap::new());
    for &node in &routed {
        rows[node as usize] = table.len() as u32;
        let below =
            choices[..levels[node as usize] as usize].iter().fold(1_u32, |product, ups| product.saturating_mul(*ups));
        let (mut uses, mut sorted) = (vec![0_u32; wiring.ports(node).len()], Vec::new());
        let mut last: &[u32] = &[];
        for host in 0..hosts {
            let ports = if host == node { &[] } else { allowed.next_ports(node, host) };
            // A host chooses a port for each connection, and not for each destination.
            if wiring.is_host(node) && ports.len() > 1 && sets.len() < u16::MAX.into() {
                table.push(*of_hosts.entry(ports).or_insert_with(|| {
                    sets.push((members.len() as u32, ports.len() as u32));
                    members.extend(ports);
                    sets.len() as u16 - 1
                }));
                continue;
            }
            if !std::ptr::eq(last, ports) {
                last = ports;
                ports.clone_into(&mut sorted);
                sorted.sort_unstable();
            }
            let port = match spread {
                Spread::LeastUsed => sorted.iter().min_by_key(|port| uses[**port as usize]),
                Spread::DModK => sorted.get((places[host as usize] / below) as usize % sorted.len().max(1)),
            };
            port.into_iter().for_each(|port| uses[*port as usize] += 1);
            table.push(port.map_or(Routes::UNREACHABLE, |port| (FIRST_SET + port) as u16));
        }
    }
    let attachments = (0..hosts).map(|group| Attachment { group, last_port: 0 }).collect();
    Ok(Routes { attachments, rows, table, sets, ports: members })
}

#[test]
fn d_mod_k_gives_every_shift_on_a_fat_tree_links_of_its_own() {
    let wiring = crate::generators::fat_tree(6).unwrap();
    let routes =
        by_destination(&wiring, &super::shortest_paths(&wiring, |node| node, &[]).unwrap(), Spread::DModK).unwrap();
    for shift in 1..wiring.host_count() {
        let mut used = std::collections::HashSet::new();
        for source in 0..wiring.host_count() {
            let (mut node, destination) = (source, (source + shift) % wiring.host_count());
            while node != destination {
                let port = routes.next_ports(node, destination)[0];
                assert!(used.insert((node, port)), "shift {shift}");
                node = wiring.ports(node)[port as usize].peer;
            }
        }
    }
}
