//! Which hosts a job runs on, and how its GPUs and NICs make up NCCL's nodes.

use std::collections::{HashMap, HashSet};

use rand::seq::SliceRandom;
use rdmasim_input::{InputError, Result};
use rdmasim_scenario::keys::{Placement, Traffic};
use rdmasim_sim::random::{Purpose, stream};
use rdmasim_sim::units::Rate;

use super::nccl::{Hardware, Node, Settings};
use crate::{Site, host_rate};

pub(crate) struct Placed {
    /// The host of each NIC, node by node.
    pub hosts: Vec<u32>,
    /// How many GPUs it has on each server.
    pub server_gpus: Vec<u32>,
    pub hardware: Hardware,
}

/// A job's part of one server.
struct Share {
    hosts: Vec<u32>,
    gpus: u32,
}

/// Keeps the order in which each group first appears.
pub(crate) fn group<T>(items: impl IntoIterator<Item = T>, group_of: impl Fn(&T) -> u32) -> Vec<Vec<T>> {
    let mut groups = Vec::<Vec<T>>::new();
    let mut places = HashMap::new();
    for item in items {
        let place = *places.entry(group_of(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// Some of a server's NICs come with as large a part of its GPUs, and the other way round.
fn take_servers(keys: &mut Traffic, site: &Site) -> Result<Vec<Share>> {
    let servers = &site.fabric.servers;
    let named = site.hosts_or_all(&mut keys.hosts, "hosts")?;
    let mut seen = HashSet::new();
    if let Some(twice) = named.iter().find(|host| !seen.insert(**host)) {
        let error = InputError::new(format!("{} is named twice", site.fabric.wiring.name(*twice)));
        return Err(error.fix("name each host once").key("hosts"));
    }
    let with_gpus = |hosts: Vec<u32>| {
        let (nics, gpus) = servers.nics_and_gpus(hosts[0]);
        Share { gpus: (hosts.len() as u32 * gpus).div_ceil(nics), hosts }
    };
    let mut shares = Vec::from_iter(group(named, |host| servers.server_of(*host)).into_iter().map(with_gpus));
    let available: u32 = shares.iter().map(|share| share.gpus).sum();
    if available < 2 {
        return Err(InputError::new("a job on GPUs needs two ranks or more").fix("name more hosts").key("hosts"));
    }
    if *keys.placement.get_or_insert(Placement::Packed) == Placement::Scattered {
        shares.shuffle(&mut stream(site.common.seed, 0, Purpose::Traffic));
    }
    let mut wanted = keys.ranks.map_or(available, |ranks| ranks.0 as u32);
    if wanted > available {
        let error = InputError::new(format!("{wanted} ranks do not fit on {available} GPUs"));
        return Err(error.fix("lower `ranks`, or name more `hosts`").key("ranks"));
    }
    if wanted < available {
        shares.sort_by_cached_key(|share| share.hosts.iter().map(|host| site.next_address(*host).program).max());
    }
    shares.retain_mut(|share| {
        let taken = share.gpus.min(wanted);
        share.hosts.truncate((share.hosts.len() as u32 * taken).div_ceil(share.gpus) as usize);
        share.gpus = taken;
        wanted -= taken;
        taken > 0
    });
    Ok(shares)
}

/// Refuses an `NCCL_IB_HCA` that would leave some of a server's NICs idle.
fn check_nics(settings: &Settings, nics: usize) -> Result<()> {
    match settings.named_nics.filter(|named| *named < nics) {
        Some(named) => Err(InputError::new(format!("NCCL_IB_HCA names {named} of a server's {nics} NICs"))
            .fix("remove it, or give the job only those NICs, with `hosts` or topology.hosts_per_server")
            .key("env")),
        None => Ok(()),
    }
}

pub(crate) fn place(keys: &mut Traffic, settings: &Settings, site: &Site) -> Result<Placed> {
    let fabric = site.fabric;
    let servers = &fabric.servers;
    let shares = take_servers(keys, site)?;
    let domains = group(shares, |share| servers.domain_of(share.hosts[0]));
    let node = |shares: &Vec<Share>| Node {
        gpus: shares.iter().map(|share| share.gpus).sum(),
        nics: shares.iter().map(|share| share.hosts.len() as u32).sum(),
    };
    let hosts = Vec::from_iter(domains.iter().flatten().flat_map(|share| &share.hosts).copied());
    check_nics(settings, hosts.len() / domains.iter().flatten().count())?;
    let mut cabling_order = Vec::from_iter(0..domains.len() as u32);
    cabling_order.sort_by_key(|node| domains[*node as usize][0].hosts[0]);
    let switches = fabric.wiring.host_count()..fabric.wiring.node_count();
    let has_sharp = site.common.transport.has_infiniband_links()
        && !switches.is_empty()
        && switches.clone().all(|switch| fabric.layers.reduces(switch));
    let hardware = Hardware {
        nodes: domains.iter().map(node).collect(),
        cabling_order,
        nic_rate: hosts.iter().map(|host| host_rate(site.world, *host)).min().unwrap_or(Rate::MIN),
        gpu: servers.gpu.clone(),
        link: servers.link.clone(),
        has_switch: servers.gpu.switch_from.limit().is_some_and(|least| least.0 <= servers.most_gpus_joined().into()),
        has_sharp,
    };
    Ok(Placed { hosts, server_gpus: domains.iter().flatten().map(|share| share.gpus).collect(), hardware })
}
