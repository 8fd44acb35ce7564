//! How far a fault reached.

use std::collections::HashSet;

use rdmasim_fabric::ActiveFault;
use rdmasim_sim::link::Trip;
use rdmasim_sim::units::{Span, Time};
use serde::{Deserialize, Serialize};

use super::{PortResult, Run};

/// The hosts that moved half or less of what they do in the same run without its faults. All zero if it has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[warn(missing_docs)]
pub struct BlastRadius {
    /// How many were hit.
    pub hosts: u64,
    /// Those of them that have no traffic with or across a faulty part.
    pub bystander_hosts: u64,
    /// The longest that any one host was hit, in all.
    pub duration_us: f64,
    /// The same, among the bystanders.
    pub bystander_duration_us: f64,
    /// Connections that gave up, beyond those that do without the faults.
    pub failed_connections: u64,
    /// Those of them that have no end at a faulty host.
    #[serde(default)]
    pub other_failed_connections: u64,
    /// Those of them that neither end at a faulty part nor cross one.
    #[serde(default)]
    pub bystander_failed_connections: u64,
    /// The time for which hosts were hit, summed over them. Connections that end at a faulty host are left out.
    #[serde(default)]
    pub host_time_us: f64,
    /// How far the run without the faults was simulated. Past that, each host's last rate in it stands in.
    #[serde(default)]
    pub baseline_us: f64,
    /// From the end of the faults until the last of those hosts had recovered. `None` if the run ended first.
    #[serde(default)]
    pub recovery_us: Option<f64>,
    /// The same, among the bystanders.
    #[serde(default)]
    pub bystander_recovery_us: Option<f64>,
}

pub struct HitHost {
    pub host: u32,
    pub time: Span,
    pub is_bystander: bool,
    /// From the end of the faults. `None` if it was not seen to recover.
    pub recovery: Option<Span>,
}

/// The longest time to recover among these hosts, if all of them did.
pub fn longest_recovery<'h>(hosts: impl IntoIterator<Item = &'h HitHost>) -> Option<Span> {
    hosts.into_iter().try_fold(Span::ZERO, |longest, host| Some(longest.max(host.recovery?)))
}

impl Run {
    /// The faults that began before the run ended.
    pub fn faults(&self) -> impl Iterator<Item = &ActiveFault> {
        self.resolved.fabric.faults.iter().filter(|fault| fault.from < self.observations.end)
    }

    fn faulty_ports(&self) -> HashSet<(u32, u32)> {
        self.faults().flat_map(|fault| &fault.ports).copied().collect()
    }

    pub fn hit_hosts(&self) -> Vec<HitHost> {
        let Some(harm) = &self.harm else { return Vec::new() };
        let faulty = self.faulty_ports();
        let mut is_involved = vec![false; harm.hit.len()];
        for (endpoint, end) in (0..).zip(&self.world.endpoints) {
            let hosts = [end.host, end.peer_host].map(|host| host as usize);
            let matters = hosts.iter().any(|&host| harm.hit[host] > Span::ZERO && !is_involved[host]);
            if matters && self.world.meets(endpoint, |hop| faulty.contains(&hop)) {
                hosts.into_iter().for_each(|host| is_involved[host] = true);
            }
        }
        let hit = (0..).zip(&harm.hit).filter(|(_, time)| **time > Span::ZERO);
        let describe = |(host, &time): (u32, &Span)| HitHost {
            host,
            time,
            is_bystander: !is_involved[host as usize],
            recovery: self.time_to_recover(host),
        };
        hit.map(describe).collect()
    }

    /// How many of the connections of these endpoints cross no faulty part, either way.
    pub(super) fn bystanders_among(&self, endpoints: impl Iterator<Item = u32>) -> u64 {
        let faulty_ports = self.faulty_ports();
        let crosses_fault = |endpoint: &u32| {
            let ends = [*endpoint, self.world.endpoints[*endpoint as usize].peer];
            ends.into_iter().any(|end| self.world.meets(end, |hop| faulty_ports.contains(&hop)))
        };
        endpoints.filter(|endpoint| !crosses_fault(endpoint)).count() as u64
    }

    pub(super) fn blast_radius(&self) -> BlastRadius {
        let Some(harm) = &self.harm else {
            let none_needed = self.faults().next().is_none().then_some(0.0);
            return BlastRadius { recovery_us: none_needed, bystander_recovery_us: none_needed, ..Default::default() };
        };
        let hit = self.hit_hosts();
        let bystanders = || hit.iter().filter(|host| host.is_bystander);
        let faulty_nodes: HashSet<u32> = self.faults().flat_map(|fault| &fault.nodes).copied().collect();
        let ends_at_fault = |endpoint: u32| {
            let end = self.world.endpoints[endpoint as usize];
            faulty_nodes.contains(&end.host) || faulty_nodes.contains(&end.peer_host)
        };
        BlastRadius {
            hosts: hit.len() as u64,
            bystander_hosts: bystanders().count() as u64,
            duration_us: hit.iter().map(|host| host.time).max().unwrap_or_default().micros(),
            bystander_duration_us: bystanders().map(|host| host.time).max().unwrap_or_default().micros(),
            failed_connections: harm.failed.len() as u64,
            other_failed_connections: harm.failed.iter().filter(|end| !ends_at_fault(**end)).count() as u64,
            bystander_failed_connections: self.bystanders_among(harm.failed.iter().copied()),
            host_time_us: harm.among_sound.micros(),
            baseline_us: harm.baseline_end.micros(),
            recovery_us: longest_recovery(&hit).map(Span::micros),
            bystander_recovery_us: longest_recovery(bystanders()).map(Span::micros),
        }
    }

    /// The earliest first.
    pub fn trips(&self) -> Vec<(PortResult<'_>, Trip)> {
        let mut trips: Vec<_> =
            self.ports().flat_map(|port| port.totals.trips.iter().map(move |trip| (port, *trip))).collect();
        trips.sort_by_key(|(_, trip)| trip.from);
        trips
    }

    /// What to mark on a time axis, the most telling first: the watchdog's first trip, a deadlock, and each fault.
    pub fn moments(&self) -> Vec<(String, Time)> {
        let mut moments = Vec::new();
        if let Some((_, trip)) = self.trips().first() {
            moments.extend([("watchdog trips".into(), trip.from), ("watchdog restores".into(), trip.until)]);
        }
        moments.extend(self.observations.passing_deadlock.as_ref().map(|(time, _)| ("deadlock found".into(), *time)));
        for ActiveFault { name, from, until, .. } in self.faults() {
            moments.extend([(format!("{name} starts"), *from), (format!("{name} ends"), *until)]);
        }
        moments.retain(|(_, time)| Time::ZERO < *time && *time < self.observations.end);
        moments
    }
}
