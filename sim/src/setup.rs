//! A checked description of one run. Nodes are numbered with the hosts first.

use crate::arrivals::OpenLoop;
use crate::balance::Balance;
use crate::congestion::{Algorithm, FeedbackRules, Notification};
use crate::faults::Faults;
use crate::link::{LaneProfile, Loss, PauseTiming, WatchdogRules, Weights};
use crate::nic::{NicProfile, Program};
use crate::packet::{Hop, Marking, Packet, Route};
use crate::probes::TapRules;
use crate::routes::{PathHash, Routes};
use crate::skip::Skipping;
use crate::switch::{BufferProfile, EgressLimit, IngressLimits, Red, Trim};
use crate::transport::Reliability;
use crate::transport::tcp::{Stack, Tcp};
use crate::transport::uet::Uet;
use crate::units::{ByteTime, Rate, Span, Time};
use crate::wire::Framing;

pub const PRIORITIES: usize = 8;

pub struct Setup {
    pub world: World,
    pub load: Load,
    pub limits: Limits,
}

/// What drives the hosts.
pub struct Load {
    /// The programs of each host.
    pub programs: Vec<Vec<Box<dyn Program>>>,
    pub arrivals: Vec<OpenLoop>,
}

/// The times that bound a run and its measurements.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub duration: Option<Time>,
    /// The run reaches its time limit sooner if the packet clock reaches this.
    pub most_packet_time: Option<Time>,
    /// The longest that the run goes on past its time limit, to see arrivals and requests end.
    pub follow_for: Span,
    pub warmup: Time,
    /// A time that the run will surely reach. It sets the first width of the series' bins, and nothing else.
    pub shortest_run: Span,
    /// The run is stopped if more flows and requests than this are under way at once.
    pub most_under_way: Option<usize>,
    /// `None` if all of the run is simulated in packets.
    pub skipping: Option<Skipping>,
}

/// All that stays fixed during a run, and that any node may read.
#[derive(Clone, Debug)]
pub struct World {
    pub seed: u64,
    pub nodes: Vec<NodeSpec>,
    pub port_profiles: Vec<PortProfile>,
    pub routes: Routes,
    pub faults: Faults,
    pub tap: Option<TapRules>,
    pub hash: PathHash,
    pub balance: Balance,
    pub framing: Framing,
    /// `None` unless some server has several hosts.
    pub servers: Option<ScaleUp>,
    /// The fixed ones, sorted by host. After a run, [`crate::Observations::list_arrivals`] adds the ephemeral ones.
    pub endpoints: Vec<Endpoint>,
    pub connection_profiles: Vec<ConnectionProfile>,
    pub traffic_count: usize,
    pub tier_count: usize,
}

/// The hosts that can signal to each other with no link of the fabric: those of a server, or of a scale-up domain.
#[derive(Clone, Debug)]
pub struct ScaleUp {
    /// For each host, a number that it shares with those.
    pub domains: Vec<u32>,
    /// What a signal takes. It is above zero.
    pub delay: Span,
}

#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub device: Device,
    pub ports: Vec<PortSpec>,
}

#[derive(Clone, Debug)]
pub enum Device {
    Host(NicProfile),
    Switch(SwitchProfile),
    /// Its ports' [`PortProfile::lanes`] say the rest.
    CreditSwitch {
        latency: Span,
        cut_through: bool,
    },
}

impl Device {
    /// Its pipeline's delay for an arriving frame, and whether that starts before the frame's tail has come.
    pub fn intake(&self) -> (Span, bool) {
        match self {
            Device::Host(nic) => (nic.latency, false),
            Device::Switch(switch) => (switch.latency, switch.cut_through),
            Device::CreditSwitch { latency, cut_through } => (*latency, *cut_through),
        }
    }
}

#[derive(Clone, Debug)]
pub struct SwitchProfile {
    pub buffer: BufferProfile,
    /// From a frame's arrival until it is admitted to the buffer. Pause frames skip it.
    pub latency: Span,
    pub cut_through: bool,
    /// Whether a frame's cells are freed as it starts to leave, and not when its tail has left.
    pub release_at_start: bool,
}

#[derive(Clone, Debug)]
pub struct PortSpec {
    pub peer: u32,
    pub peer_port: u32,
    pub rate: Rate,
    /// One way, and above zero.
    pub delay: Span,
    pub profile: u32,
    /// Ports of one tier are summed in the series.
    pub tier: u16,
    /// Applied to what this port sends.
    pub losses: Vec<Loss>,
    /// Whether it sends a damaged frame again, by link-level retry.
    pub retries: bool,
}

/// Settings that many ports share.
#[derive(Clone, Debug, PartialEq)]
pub struct PortProfile {
    pub classifier: Classifier,
    pub weights: Weights,
    /// The mask of priorities that this port protects by pausing, and for which it obeys pauses.
    pub lossless: u8,
    /// IEEE 802.3x: one account, and one pause, for every priority.
    pub global_pause: bool,
    pub pause_timing: PauseTiming,
    /// From a pause frame's arrival until this port acts on it.
    pub pause_response: Span,
    pub ingress: IngressLimits,
    pub egress: EgressLimit,
    /// For each priority.
    pub red: [Option<Red>; 8],
    /// These two are for a switch's port alone.
    pub trim: Option<Trim>,
    pub watchdog: Option<WatchdogRules>,
    /// On InfiniBand, where `classifier` gives a lane, and pauses and shared buffers play no part.
    pub lanes: Option<LaneProfile>,
}

impl PortProfile {
    /// The marking of the first lossless priority that has one, or else of the first of any.
    pub fn main_red(&self) -> Option<Red> {
        let lossless = (0..8).filter(|priority| self.lossless >> priority & 1 != 0);
        lossless.chain(0..8).find_map(|priority| self.red[priority])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Classifier {
    pub trust_pcp: bool,
    /// The priority of each DSCP, or of each PCP if that is trusted.
    pub priorities: [u8; 64],
}

impl Classifier {
    #[inline]
    pub fn priority(&self, marking: Marking) -> u8 {
        let code = if self.trust_pcp { marking.priority_code() } else { marking.dscp };
        self.priorities[usize::from(code & 63)] & 7
    }
}

/// One end of a connection: a queue pair, which is ready before its first message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    pub host: u32,
    pub peer: u32,
    pub peer_host: u32,
    /// Carried by every packet from this end.
    pub entropy: u32,
    pub profile: u32,
    /// Which of the host's programs hears of this end's completions and arrivals.
    pub program: Option<u16>,
}

impl Endpoint {
    /// Tells an endpoint from all others. The number of an ephemeral one does so only within its host.
    #[inline]
    pub(crate) fn key(host: u32, number: u32) -> u64 {
        u64::from(host) << 32 | u64::from(number)
    }
}

/// The state machine that a connection runs, with the settings that only it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    /// The reliable connection of RoCE and InfiniBand.
    Rc,
    /// Of the connection's [`Reliability`], only the framing, the payload and the limit on Reads hold for it.
    Tcp(Tcp),
    Uet(Uet),
    /// Unreliable datagrams: to the peer alone, or to a group of so many.
    Datagram {
        members: Option<u32>,
    },
}

#[derive(Clone, Debug)]
pub struct ConnectionProfile {
    pub traffic: u16,
    pub marking: Marking,
    pub reliability: Reliability,
    pub protocol: Protocol,
    /// False if its packets cannot reach the peer, so that its set-up failed.
    pub connected: bool,
    /// A cap on payload.
    pub max_rate: Option<Rate>,
    /// A Write or Send of up to this many bytes travels to the NIC in its descriptor.
    pub inline_limit: u32,
    /// Receive buffers that this end keeps posted.
    pub receive_depth: u32,
    /// Whether what this end receives must reach memory in order, which rules out PCIe's relaxed ordering.
    pub ordered_writes: bool,
    pub algorithm: Algorithm,
    pub notification: Notification,
    pub feedback: Option<FeedbackRules>,
    pub rate_control: RateControl,
}

/// How a NIC's hardware serves its congestion controller. The default is an ideal one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RateControl {
    /// Whether a packet that is out of sequence draws a CNP, as a marked one does.
    pub cnp_on_gap: bool,
    /// If a retransmission slows the flow: the share of its rate that a timeout takes.
    pub slow_restart: Option<f64>,
    /// From a marked packet's arrival until its CNP is ready to leave.
    pub cnp_delay: Span,
    /// From a CNP's arrival until the controller hears of it.
    pub reaction_delay: Span,
    /// A paced queue pair sends this many wire bytes back to back, rounded up to whole packets.
    pub burst: u32,
}

impl ConnectionProfile {
    /// If it runs over TCP.
    pub fn tcp(&self) -> Option<&Tcp> {
        match &self.protocol {
            Protocol::Tcp(tcp) => Some(tcp),
            _ => None,
        }
    }

    /// If it runs Ultra Ethernet, or MRC.
    pub fn uet(&self) -> Option<&Uet> {
        match &self.protocol {
            Protocol::Uet(uet) => Some(uet),
            _ => None,
        }
    }

    /// Whether its NIC sends it over many paths at once.
    pub fn sprays(&self) -> bool {
        self.uet().is_some_and(Uet::sprays)
    }

    /// HPCC and NSCC can hold one division of a link for seconds. Which one, and when it gives way, is chance.
    pub fn is_erratic(&self) -> bool {
        matches!(self.algorithm, Algorithm::Hpcc(_)) || self.uet().is_some()
    }

    /// Whether anything but pauses and credits tells it how fast to send.
    pub fn has_controller(&self) -> bool {
        self.algorithm != Algorithm::None || self.tcp().is_some() || self.uet().is_some()
    }

    pub fn is_datagram(&self) -> bool {
        matches!(self.protocol, Protocol::Datagram { .. })
    }

    /// If the kernel runs it.
    pub fn stack(&self) -> Option<&Stack> {
        self.tcp()?.stack.as_ref()
    }
}

impl World {
    pub fn host_count(&self) -> usize {
        self.routes.attachments.len()
    }

    pub fn port(&self, node: u32, port: u32) -> &PortSpec {
        &self.nodes[node as usize].ports[port as usize]
    }

    /// What a byte of a packet takes on a port's link.
    pub fn byte_time(&self, port: &PortSpec) -> ByteTime {
        let usable =
            self.profile_of(port).lanes.as_ref().map(|lanes| Rate((port.rate.0 as f64 * lanes.efficiency) as u64));
        ByteTime::at(usable.unwrap_or(port.rate).max(Rate::MIN))
    }

    pub fn connection(&self, endpoint: u32) -> &ConnectionProfile {
        self.connection_of(&self.endpoints[endpoint as usize])
    }

    pub fn connection_of(&self, end: &Endpoint) -> &ConnectionProfile {
        &self.connection_profiles[end.profile as usize]
    }

    /// An endpoint, and the other end of its connection.
    pub fn ends(&self, endpoint: u32) -> [Endpoint; 2] {
        let end = self.endpoints[endpoint as usize];
        [end, self.endpoints[end.peer as usize]]
    }

    /// Whether a switch may need more of a connection than its packets carry.
    pub(crate) fn switches_look_up_senders(&self) -> bool {
        self.has_telemetry() || matches!(self.hash, PathHash::Murmur3 { .. })
    }

    pub(crate) fn has_telemetry(&self) -> bool {
        self.connection_profiles.iter().any(|profile| matches!(profile.algorithm, Algorithm::Hpcc(_)))
    }

    pub fn profile_of(&self, port: &PortSpec) -> &PortProfile {
        &self.port_profiles[port.profile as usize]
    }

    /// The port by which a packet from the host `source` leaves `node`, by the routes of the start. Every connection is
    /// known to have a route.
    #[inline]
    pub fn egress_port(&self, node: u32, source: u32, packet: &Packet) -> u32 {
        self.egress_port_by(&self.routes, node, source, packet)
    }

    #[inline]
    pub(crate) fn egress_port_by(&self, routes: &Routes, node: u32, source: u32, packet: &Packet) -> u32 {
        match routes.next_ports(node, packet.destination) {
            [only] => *only,
            ports => ports[self.hash.pick(node, packet, ports.len(), || source)],
        }
    }

    /// A packet from `end` with its address and nothing else.
    pub fn envelope(&self, end: &Endpoint) -> Packet {
        let marking = self.connection_of(end).marking;
        Packet { destination: end.peer_host, endpoint: end.peer, entropy: end.entropy, marking, ..Packet::default() }
    }

    /// Each node and port by which a packet from `endpoint` leaves. Unless the balance is fixed, one path of several.
    pub fn path(&self, endpoint: u32) -> impl Iterator<Item = (u32, u32)> + '_ {
        self.path_from(self.endpoints[endpoint as usize])
    }

    pub(crate) fn path_from(&self, end: Endpoint) -> impl Iterator<Item = (u32, u32)> + '_ {
        self.path_by(&self.routes, end)
    }

    /// Whether all packets of a connection take [`World::path`] throughout the run, unless it runs Ultra Ethernet.
    pub fn has_fixed_paths(&self) -> bool {
        self.balance == Balance::Fixed && self.faults.reroutes.is_empty()
    }

    /// The switches' part of a connection's path by these routes, for packets of its own marking, if none can take another.
    pub(crate) fn fixed_route(&self, routes: &Routes, end: Endpoint) -> Route {
        let profile = self.connection_of(&end);
        if self.balance != Balance::Fixed || profile.uet().is_some() {
            return Route::default();
        }
        let mut came_by = None;
        Route::through(self.path_by(routes, end).filter_map(|(node, egress)| {
            let link: &PortSpec = came_by.replace(self.port(node, egress))?;
            let priority = self.profile_of(self.port(node, link.peer_port)).classifier.priority(profile.marking);
            Some(Hop { egress, priority })
        }))
    }

    /// The same path over other routes, as far as they lead.
    pub fn path_by<'a>(&'a self, routes: &'a Routes, end: Endpoint) -> impl Iterator<Item = (u32, u32)> + 'a {
        let packet = self.envelope(&end);
        let leave = move |node: u32| {
            let goes_on = node != end.peer_host && !routes.next_ports(node, end.peer_host).is_empty();
            goes_on.then(|| (node, self.egress_port_by(routes, node, end.host, &packet)))
        };
        let first = leave(end.host);
        std::iter::successors(first, move |&(node, port)| leave(self.port(node, port).peer))
    }

    /// The mask of priorities that any packet can have at any port. Switches keep state for these alone.
    pub(crate) fn priorities_in_use(&self) -> u8 {
        let mut markings: Vec<Marking> = Vec::new();
        for profile in &self.connection_profiles {
            let control = profile.uet().map(|uet| uet.control);
            for marking in [Some(profile.marking), profile.notification.marking(), control].into_iter().flatten() {
                if !markings.contains(&marking) {
                    markings.push(marking);
                }
            }
        }
        markings.extend(self.port_profiles.iter().find_map(|port| Some(port.trim?.marking)));
        let priorities =
            self.port_profiles.iter().flat_map(|port| markings.iter().map(|m| port.classifier.priority(*m)));
        priorities.fold(0, |mask, priority| mask | 1 << priority)
    }
}
