//! Makes the connection of each flow that arrives in a run, as the [`Connector`] makes those that are known before it.

use std::collections::HashMap;
use std::sync::Arc;

use rdmasim_input::Result;
use rdmasim_sim::arrivals::{Arrival, OpenLoop, Source};
use rdmasim_sim::setup::{Endpoint, World};
use rdmasim_sim::transport::Operation;
use rdmasim_sim::units::Time;

use super::Arrivals;
use super::arrivals::{Draw, Draws};
use super::issuer::Issuer;
use crate::{Site, TrafficPlan, addresses};

/// What does not change in a run.
struct Book {
    /// Hosts of one kind have the same settings and the same neighbours, and so the same connections to all others.
    kinds: Vec<u32>,
    /// By the kinds of the issuing host and the other, the profile of each end.
    profiles: HashMap<[u32; 2], [u32; 2]>,
    /// For each host, the program that issues its flows, and whether its queue pairs take its ports in turn.
    hosts: Vec<(Option<u16>, bool)>,
    receiver_issues: bool,
}

#[derive(Clone)]
struct Dialer {
    draws: Draws,
    book: Arc<Book>,
}

impl Source for Dialer {
    fn next_at(&self) -> Time {
        self.draws.next_at()
    }

    fn take(&mut self, world: &World) -> Arrival {
        let book = &*self.book;
        let Draw { mut hosts, bytes, serial } = self.draws.take();
        if book.receiver_issues {
            hosts.reverse();
        }
        let profiles = book.profiles[&hosts.map(|host| book.kinds[host as usize])];
        let in_turn = hosts.map(|host| book.hosts[host as usize].1);
        let entropies = addresses::of_arrival(world, hosts, serial, in_turn);
        let end = |near: usize| Endpoint {
            host: hosts[near],
            peer_host: hosts[1 - near],
            entropy: entropies[near],
            profile: profiles[near],
            program: book.hosts[hosts[0] as usize].0.filter(|_| near == 0),
            peer: 0,
        };
        Arrival { ends: [end(0), end(1)], bytes }
    }

    fn pass_until(&mut self, date: Time) {
        self.draws.pass_until(date);
    }
}

fn kinds_of_hosts(site: &Site) -> Vec<u32> {
    let mut known = HashMap::new();
    let kind = |host: u32| {
        let neighbours =
            Vec::from_iter(site.world.nodes[host as usize].ports.iter().map(|port| (port.peer, port.rate)));
        // A host that is cabled to another is that one's only neighbour of its kind.
        let is_alone = neighbours.is_empty() || neighbours.iter().any(|(peer, _)| site.fabric.wiring.is_host(*peer));
        let next = known.len() as u32;
        *known.entry((site.fabric.layers.node_layer(host), neighbours, is_alone.then_some(host))).or_insert(next)
    };
    (0..site.world.host_count() as u32).map(kind).collect()
}

/// Two hosts of each kind, so that a pair of one kind is among them.
fn examples(hosts: &[u32], kinds: &[u32]) -> Vec<u32> {
    let mut hosts = hosts.to_vec();
    hosts.sort_unstable_by_key(|host| (kinds[*host as usize], *host));
    hosts.dedup();
    let of_a_kind = hosts.chunk_by(|one, other| kinds[*one as usize] == kinds[*other as usize]);
    of_a_kind.flat_map(|alike| alike.iter().take(2)).copied().collect()
}

/// Gives each host that may issue a flow its program, and checks that every flow that may arrive has a route.
pub(super) fn open_loop(arrivals: Arrivals, plan: &TrafficPlan, site: &mut Site) -> Result<OpenLoop> {
    let Arrivals { draws, reach, load } = arrivals;
    let receiver_issues = plan.operation == Operation::Read;
    let kinds = kinds_of_hosts(site);
    let takes_turns = |host| (None, site.connector.takes_ports_in_turn(plan.transport, host));
    let mut hosts = Vec::from_iter((0..kinds.len() as u32).map(takes_turns));
    let mut profiles = HashMap::new();
    for group in reach {
        let [issuers, others] =
            if receiver_issues { [group.receivers, group.senders] } else { [group.senders, group.receivers] };
        let others = examples(&others, &kinds);
        for issuer in examples(&issuers, &kinds) {
            let class = site.connector.class(&site.common, plan.transport, issuer, None)?;
            for &other in others.iter().filter(|other| **other != issuer) {
                let key = [issuer, other].map(|host| kinds[host as usize]);
                if let std::collections::hash_map::Entry::Vacant(entry) = profiles.entry(key) {
                    entry.insert(site.connector.profiles([issuer, other], class)?);
                }
            }
        }
        for host in issuers {
            if hosts[host as usize].0.is_none() {
                hosts[host as usize].0 = Some(site.next_address(host).program);
                site.connector.install(host, Box::new(Issuer::new(site.common.id, plan)));
            }
        }
    }
    let book = Arc::new(Book { kinds, profiles, hosts, receiver_issues });
    let source = Box::new(Dialer { draws, book });
    Ok(OpenLoop { source, until: load.during.end, per_second: load.per_second })
}
