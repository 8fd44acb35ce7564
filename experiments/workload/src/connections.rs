//! Sets up queue pairs and programs on hosts, as an application would before its traffic starts.

use std::collections::{HashMap, HashSet};

use rdmasim_fabric::{Fabric, Settings, classifier};
use rdmasim_input::{InputError, Result};
use rdmasim_scenario::Author;
use rdmasim_scenario::keys::{Bond, Transport};
use rdmasim_sim::Load;
use rdmasim_sim::arrivals::OpenLoop;
use rdmasim_sim::congestion::{Algorithm, Notification};
use rdmasim_sim::nic::Program;
use rdmasim_sim::packet::Marking;
use rdmasim_sim::setup::{ConnectionProfile, Endpoint, Protocol, RateControl, World};
use rdmasim_sim::transport::{Adaptive, Recovery, Reliability};
use rdmasim_sim::units::{Rate, Span};
use rdmasim_topologies::routing::reaches;

use crate::TrafficId;
use crate::addresses::{Addresses, steered};
use crate::site::CommonKeys;

/// The DSCP that RoCE data conventionally has. It is preferred wherever it maps to the priority wanted.
const ROCE_DSCP: u8 = 26;

/// One end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub host: u32,
    /// Its number within that host.
    pub endpoint: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Connection {
    /// The end that issues the messages or the requests.
    pub near: End,
    pub far: End,
    /// False if its transport cannot join these hosts, so that no attempt to connect would succeed.
    pub is_possible: bool,
}

impl Connection {
    pub fn ends(self) -> [End; 2] {
        [self.near, self.far]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub traffic: TrafficId,
    pub transport: Transport,
    pub marking: Marking,
    pub max_rate: Option<Rate>,
    pub retry: Option<Retry>,
    pub service: Service,
}

/// What a queue pair offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Reliable,
    /// Unreliable datagrams, to its peer.
    Datagrams,
    /// The same to a group. The sender makes one connection for each member, in a row, and sends on the first.
    Multicast {
        members: u32,
    },
}

/// The fix of the error that [`require_datagrams`] gives, by which it can be told from others.
pub const USE_DATAGRAM_TRANSPORT: &str = "use roce-v2, roce-v1 or infiniband";

pub fn require_datagrams(transport: Transport) -> Result<()> {
    let title = transport.traits().title;
    let cause = match transport.is_uet() {
        _ if transport.is_verbs() => return Ok(()),
        true => format!("datagrams and multicast are not simulated over {title}"),
        false => format!("{title} has no datagrams or multicast"),
    };
    Err(InputError::new(cause).fix(USE_DATAGRAM_TRANSPORT))
}

/// How long an application has its queue pairs wait for an answer, and how often they try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Retry {
    /// What the user has told the application. These win over `[nic]`.
    pub timeout: Option<Span>,
    pub retries: Option<u8>,
    /// The application's own default, which holds unless `nic.ack_timeout` is set.
    pub usual_timeout: Span,
}

impl Retry {
    fn timeout(self, host: &Settings) -> Span {
        let is_set = host.author("nic.ack_timeout") != Author::Default;
        self.timeout.unwrap_or(if is_set { host.nic.ack_timeout.span() } else { self.usual_timeout })
    }
}

pub struct Connector<'a> {
    pub fabric: &'a Fabric,
    pub world: &'a World,
    /// The traffic whose TCP connections stand in for RDMA.
    fallen_back: HashSet<TrafficId>,
    /// For each host. `peer` counts within the peer's host until [`Connector::finish`].
    endpoints: Vec<Vec<Endpoint>>,
    programs: Vec<Vec<Box<dyn Program>>>,
    profiles: Vec<ConnectionProfile>,
    profile_ids: HashMap<(Class, [u32; 2], Rate, bool), u32>,
    markings: HashMap<(u32, Option<u8>, Option<u8>), Marking>,
    addresses: Addresses,
    open_loops: Vec<OpenLoop>,
}

/// All that a [`Connector`] made.
pub struct Deployment {
    pub endpoints: Vec<Endpoint>,
    pub profiles: Vec<ConnectionProfile>,
    pub load: Load,
    /// For each host, the index of its first endpoint.
    pub first_endpoints: Vec<u32>,
}

impl<'a> Connector<'a> {
    /// One on the same fabric, whose work does not reach this one.
    pub(super) fn scratch(&self) -> Connector<'a> {
        Connector::new(self.fabric, self.world)
    }

    pub fn new(fabric: &'a Fabric, world: &'a World) -> Connector<'a> {
        Connector {
            fabric,
            world,
            fallen_back: HashSet::new(),
            endpoints: vec![Vec::new(); world.host_count()],
            programs: (0..world.host_count()).map(|_| Vec::new()).collect(),
            profiles: Vec::new(),
            profile_ids: HashMap::new(),
            markings: HashMap::new(),
            addresses: Addresses::new(world),
            open_loops: Vec::new(),
        }
    }

    /// `priority` is the flow's own, which the traffic's keys override.
    pub(super) fn class(
        &mut self,
        common: &CommonKeys,
        transport: Transport,
        issuer: u32,
        priority: Option<u8>,
    ) -> Result<Class> {
        // SMB that falls back to TCP stays in its class. In another, it would pass the queue in which the rest waits.
        if transport != common.transport {
            self.fallen_back.insert(common.id);
        }
        let priority = common.priority.or(priority).or(common.transport.traits().priority);
        let marking = self.marking(issuer, common.dscp, priority)?;
        let CommonKeys { id: traffic, max_rate, retry, .. } = *common;
        Ok(Class { traffic, transport, marking, max_rate, retry, service: Service::Reliable })
    }

    /// How `host` marks traffic that asks for this DSCP, or this priority, or neither.
    pub fn marking(&mut self, host: u32, dscp: Option<u8>, priority: Option<u8>) -> Result<Marking> {
        let key = (self.fabric.layers.node_layer(host), dscp, priority);
        if let Some(marking) = self.markings.get(&key) {
            return Ok(*marking);
        }
        let settings = self.fabric.layers.node(host);
        let map = classifier(&settings.qos);
        let priority = match dscp {
            Some(dscp) if map.trust_pcp => dscp / 8,
            Some(dscp) => map.priority(Marking { dscp, pcp: 0 }),
            None => priority.or(settings.pfc.priorities.0.first().map(|first| first.0 as u8)).unwrap_or(0),
        };
        let gives = |dscp: &u8| if map.trust_pcp { dscp / 8 } else { map.priorities[usize::from(*dscp)] } == priority;
        let Some(dscp) = dscp.or([ROCE_DSCP, priority * 8].into_iter().chain(0..64).find(gives)) else {
            return Err(InputError::new(format!("no DSCP maps to priority {priority}"))
                .fix("add one to qos.dscp_map")
                .key("priority"));
        };
        let pcp = (0..8).find(|pcp| map.trust_pcp && map.priorities[usize::from(*pcp)] == priority).unwrap_or(priority);
        let tagged = self.fabric.layers.transports.wire.vlan.0;
        Ok(*self.markings.entry(key).or_insert(Marking { dscp, pcp: if tagged { pcp } else { 0 } }))
    }

    /// The profile of each end of a connection between these hosts, if they have a route.
    pub(crate) fn profiles(&mut self, hosts: [u32; 2], class: Class) -> Result<[u32; 2]> {
        let wiring = &self.fabric.wiring;
        if !reaches(wiring, &self.world.routes, hosts[0], hosts[1]) {
            let fix = match hosts.iter().find(|host| wiring.ports(**host).is_empty()) {
                Some(host) => format!("{} has no link: add one to topology.links", wiring.name(*host)),
                None => "join their switches in topology.links; hosts do not forward".into(),
            };
            return Err(InputError::new(format!(
                "there is no route from {} to {}",
                wiring.name(hosts[0]),
                wiring.name(hosts[1])
            ))
            .fix(fix));
        }
        Ok([self.profile(class, hosts[0], hosts[1]), self.profile(class, hosts[1], hosts[0])])
    }

    pub(crate) fn takes_ports_in_turn(&self, transport: Transport, host: u32) -> bool {
        !transport.is_tcp() && self.fabric.layers.node(host).nic.bond == Bond::InTurn
    }

    /// An end that is `heard` reports to the next program to be installed on its host.
    pub fn connect(
        &mut self,
        hosts: [u32; 2],
        class: Class,
        udp_port: Option<u16>,
        heard: [bool; 2],
    ) -> Result<Connection> {
        let profiles = self.profiles(hosts, class)?;
        let in_turn = hosts.map(|host| self.takes_ports_in_turn(class.transport, host));
        let entropies = self.addresses.next(self.world, hosts, udp_port, in_turn);
        let ends = hosts.map(|host| End { host, endpoint: self.endpoints[host as usize].len() as u32 });
        for (near, far) in [(0, 1), (1, 0)] {
            let host = hosts[near];
            let End { host: peer_host, endpoint: peer } = ends[far];
            let program = heard[near].then_some(self.programs[host as usize].len() as u16);
            let endpoint =
                Endpoint { host, peer, peer_host, entropy: entropies[near], profile: profiles[near], program };
            self.endpoints[host as usize].push(endpoint);
        }
        Ok(Connection { near: ends[0], far: ends[1], is_possible: self.profiles[profiles[0] as usize].connected })
    }

    pub(crate) fn endpoint(&self, end: End) -> Endpoint {
        self.endpoints[end.host as usize][end.endpoint as usize]
    }

    /// Makes each end leave by the nth of its host's ports that lead to the other.
    pub(super) fn steer(&mut self, connection: Connection, nth: usize) {
        for End { host, endpoint } in connection.ends() {
            let end = &mut self.endpoints[host as usize][endpoint as usize];
            end.entropy = steered(self.world, [host, end.peer_host], end.entropy, endpoint as u16, nth);
        }
    }

    fn profile(&mut self, class: Class, host: u32, peer: u32) -> u32 {
        let Fabric { layers, congestion, .. } = self.fabric;
        let Class { traffic, transport, marking, max_rate, retry, service } = class;
        let transports = &layers.transports;
        let connected = self.fabric.carries(transport, [host, peer]);
        let ports = self.world.routes.next_ports(host, peer).iter();
        let line = ports.map(|port| self.world.port(host, *port).rate).max().unwrap_or(Rate::MIN);
        let key = (class, [host, peer].map(|end| layers.node_layer(end)), line, connected);
        *self.profile_ids.entry(key).or_insert_with(|| {
            let ours = layers.node(host);
            let theirs = layers.node(peer);
            let (recovery, reorder_timeout) = transports.recovery([ours, theirs]);
            // Queue pairs outlive a run. Without PFC they have timed out before it, so the initial timeout is behind them.
            let initial = if ours.pfc.enabled.0 { ours.nic.adaptive_initial.span() } else { Span::ZERO };
            let is_connection = transport.is_verbs() && service == Service::Reliable;
            let members = if let Service::Multicast { members } = service { Some(members) } else { None };
            let reliability = Reliability {
                framing: match service {
                    Service::Reliable => transports.framing(transport, self.world.framing),
                    _ => transports.datagram_framing(transport, self.world.framing, members.is_some()),
                },
                mtu: transports.payload(transport, self.world.framing, [ours, theirs]),
                recovery,
                reorder_timeout,
                ack_every: ours.nic.ack_every.0 as u32,
                ack_timeout: retry.map_or(ours.nic.ack_timeout.span(), |retry| retry.timeout(ours)),
                retries: retry.and_then(|retry| retry.retries).unwrap_or(ours.nic.retries.0 as u8),
                adaptive: (ours.nic.adaptive_timeout.limit())
                    .filter(|_| is_connection && !transport.has_infiniband_links())
                    .map(|shortest| Adaptive { shortest: shortest.span(), initial }),
                window: (ours.nic.selective_window.limit())
                    .filter(|_| is_connection && recovery == Recovery::Selective)
                    .map(|packets| packets.0 as u32),
                max_reads: [ours, theirs]
                    .iter()
                    .filter_map(|end| end.nic.outstanding_reads.limit())
                    .min()
                    .map_or(u32::MAX, |reads| reads.0 as u32),
                not_ready_delay: theirs.nic.rnr_delay.span(),
            };
            let (algorithm, notification) = match service {
                Service::Reliable => congestion.at(transport, line),
                _ => (Algorithm::None, Notification::None),
            };
            // Without a handshake there is no stream, and every message fails as on any other transport.
            let mut tcp = transports.tcp(transport, self.world.framing, [ours, theirs]).filter(|_| connected);
            if let Some(tcp) = &mut tcp
                && self.fallen_back.contains(&traffic)
                && transport.is_kernel_tcp()
            {
                tcp.ecn |= layers.fallback_answers_marks();
            }
            let protocol = match (tcp, transports.uet(transport)) {
                _ if service != Service::Reliable => Protocol::Datagram { members },
                (Some(tcp), _) => Protocol::Tcp(tcp),
                (_, Some(uet)) => Protocol::Uet(uet),
                _ => Protocol::Rc,
            };
            self.profiles.push(ConnectionProfile {
                traffic: traffic.0,
                marking,
                reliability,
                protocol,
                connected,
                max_rate,
                inline_limit: ours.nic.max_inline.0 as u32,
                receive_depth: ours.nic.receive_depth.0 as u32,
                ordered_writes: false,
                algorithm,
                notification,
                feedback: congestion.feedback(transport).filter(|_| is_connection),
                rate_control: if is_connection {
                    congestion.rate_control(transport, &ours.nic)
                } else {
                    RateControl::default()
                },
            });
            self.profiles.len() as u32 - 1
        })
    }

    pub(super) fn program_count(&self, host: u32) -> u16 {
        self.programs[host as usize].len() as u16
    }

    pub fn install(&mut self, host: u32, program: Box<dyn Program>) {
        self.programs[host as usize].push(program);
    }

    pub(crate) fn add_open_loop(&mut self, open_loop: OpenLoop) {
        self.open_loops.push(open_loop);
    }

    pub fn finish(self) -> Deployment {
        let counts = self.endpoints.iter().map(|endpoints| endpoints.len() as u32);
        let first_endpoints: Vec<u32> =
            counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect();
        let renumber = |end: Endpoint| Endpoint { peer: first_endpoints[end.peer_host as usize] + end.peer, ..end };
        let endpoints = self.endpoints.into_iter().flatten().map(renumber).collect();
        let load = Load { programs: self.programs, arrivals: self.open_loops };
        Deployment { endpoints, profiles: self.profiles, load, first_endpoints }
    }
}
