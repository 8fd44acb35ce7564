//! Random long scenarios, and how far a run that skips time is from one in packets. The benchmark uses them too.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rdmasim_run::model::Model;
use rdmasim_run::results::{Outcome, Run, Summary};
use rdmasim_run::scenario_from_text;
use rdmasim_sim::Control;
use rdmasim_sim::random::{Purpose, Stream, stream};

/// How large the scenarios are.
#[derive(Clone, Copy)]
pub struct Scale {
    pub gbps: u32,
    pub most_leaves: u32,
    pub millis: u32,
}

const CONTROLLERS: [(&str, &str); 14] = [
    ("roce-v2", "dcqcn"),
    ("roce-v2", "dcqcn"),
    ("roce-v2", "dcqcn"),
    ("roce-v2", "dcqcn-2015"),
    ("roce-v2", "dctcp"),
    ("roce-v2", "timely"),
    ("roce-v2", "hpcc"),
    ("roce-v2", "none"),
    ("infiniband", "none"),
    ("infiniband", "ib-cc"),
    ("iwarp", "new-reno"),
    ("tcp", "new-reno"),
    ("tcp", "dctcp"),
    ("uet", "nscc"),
];

struct Draw {
    random: Stream,
    scale: Scale,
    hosts: u32,
}

impl Draw {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).expect("there is a choice")
    }

    /// A share of the link's rate.
    fn rate(&mut self, least: f64, most: f64) -> String {
        format!("'{:.0}Mbps'", self.random.random_range(least..most) * f64::from(self.scale.gbps) * 1e3)
    }

    /// A share of the run.
    fn time(&mut self, least: f64, most: f64) -> String {
        format!("'{:.0}us'", self.random.random_range(least..most) * f64::from(self.scale.millis) * 1e3)
    }

    fn traffic(&mut self) -> String {
        let bytes_a_second = f64::from(self.scale.gbps) * 1e9 / 8.0;
        let last = self.hosts - 1;
        let requests = format!("clients = 'h2..h{last}', targets = 'h0..h1'");
        let of_a_client = 2.0 * bytes_a_second * self.random.random_range(0.1..0.35) / f64::from(last - 1);
        let operation = self.pick(&["write", "write", "send", "read"]);
        match self.random.random_range(0..8) {
            0 | 1 => format!("pattern = 'permutation', operation = '{operation}', max_rate = {}", self.rate(0.1, 0.4)),
            2 => format!(
                "pattern = 'incast', from = 'h{}..h{last}', to = 'h0', max_rate = {}",
                last - 1,
                self.rate(0.1, 0.8)
            ),
            3 => {
                let size = bytes_a_second * f64::from(self.scale.millis) / 1e3 * self.random.random_range(0.1..0.5);
                format!("pattern = 'pairs', from = 'h0..h1', to = 'h{}..h{last}', size = '{size:.0}B'", last - 1)
            }
            4 => format!("pattern = 'poisson', size = '{}KB', load = {}", self.pick(&[16, 64]), self.rate(0.1, 0.3)),
            5 => format!(
                "pattern = 'storage', protocol = 'nvme-of', {requests}, block_size = '32768B', iops = {:.0}",
                of_a_client / 32768.0
            ),
            6 => format!(
                "pattern = 'storage', protocol = 'smb-direct', {requests}, block_size = '65536B', depth = {}",
                self.pick(&[1, 2])
            ),
            _ => format!(
                "pattern = 'rpc', {requests}, request = '256B', response = '16384B', rate = {:.0}",
                of_a_client / 16384.0
            ),
        }
    }

    fn contestant(&mut self) -> String {
        let from = self.random.random_range(0..self.hosts);
        let to = (from + self.random.random_range(1..self.hosts)) % self.hosts;
        let flow = format!("pattern = 'pairs', from = 'h{from}', to = 'h{to}'");
        match self.random.random_range(0..10) {
            0 | 1 => format!("{flow}, start = {}", self.time(0.0, 0.3)),
            2 => format!("{flow}, max_rate = {}", self.rate(0.2, 0.7)),
            3 => format!(
                "pattern = 'storage', protocol = 'nvme-of', clients = 'h{to}', targets = 'h{from}', block_size = '131072B', \
                 depth = {}",
                self.pick(&[4, 32])
            ),
            _ => flow,
        }
    }

    fn connection(&mut self, [from, to]: [&str; 2]) -> String {
        let operation = self.pick(&["write", "send", "read"]);
        let flow = format!("pattern = 'pairs', from = '{from}', to = '{to}', operation = '{operation}'");
        let requests = format!("clients = '{to}', targets = '{from}', depth = {}", self.pick(&[1, 4]));
        match self.random.random_range(0..5) {
            0 | 1 => format!("{flow}, max_rate = {}", self.rate(0.1, 0.6)),
            2 => format!("{flow}, message = '{}KiB', depth = {}", self.pick(&[1, 16, 256]), self.pick(&[1, 4])),
            3 => format!("pattern = 'storage', protocol = 'nvme-of', {requests}, block_size = '32KiB'"),
            _ => format!("pattern = 'rpc', {requests}, request = '256B', response = '8KiB'"),
        }
    }

    fn mishap(&mut self) -> String {
        let until = if self.random.random() { self.time(0.21, 0.23) } else { self.time(0.25, 0.5) };
        let during = format!("at = {}, until = {until}", self.time(0.1, 0.2));
        let host = self.pick(&["h0", "h2"]);
        match self.random.random_range(0..5) {
            0 => format!("kind = 'pause-storm', host = '{host}', {during}"),
            1 => format!("kind = 'link-down', between = ['leaf1', 'h2'], {during}"),
            2 => format!("kind = 'switch-down', switch = 'spine{}', {during}", self.pick(&[0, 1])),
            3 => format!("kind = 'loss', from = 'h2', to = 'leaf1', probability = 1, {during}"),
            _ => format!("kind = 'loss', between = ['leaf1', 'h2'], probability = {}", self.pick(&[1e-5, 1e-4, 1e-3])),
        }
    }

    fn fault(&mut self) -> Option<String> {
        let during = format!("at = {}, until = {}", self.time(0.15, 0.3), self.time(0.4, 0.75));
        Some(match self.random.random_range(0..8) {
            0..=2 => format!("kind = 'pause-storm', host = 'h0', {during}"),
            3 => format!("kind = 'pause-storm', host = 'h0', duty = '70%', period = '2ms', {during}"),
            4 => format!("kind = 'link-down', between = ['leaf0', 'spine0'], {during}"),
            5 => format!("kind = 'slow-receiver', host = 'h0', rate = {}, {during}", self.rate(0.02, 0.2)),
            _ => return None,
        })
    }
}

/// A few long flows, each a traffic of its own, that meet on links with no room to spare, under any controller.
pub fn contest(seed: u64, scale: Scale) -> String {
    let mut random = stream(seed, 1, Purpose::Traffic);
    let leaves = random.random_range(2..=scale.most_leaves);
    let mut draw = Draw { random, scale, hosts: leaves * 3 };
    let (transport, algorithm) = draw.pick(&CONTROLLERS);
    let Scale { gbps, millis, .. } = scale;
    let mut text = format!(
        "seed = {seed}\nduration = '{millis}ms'\ntransport = '{transport}'\ncongestion.algorithm = '{algorithm}'\n\
         topology = {{ kind = 'leaf-spine', leaves = {leaves}, spines = {}, hosts_per_leaf = 3 }}\n\
         links.host.rate = '{gbps}Gbps'\nlinks.fabric.rate = '{gbps}Gbps'\nnic.mtu = 4200\n",
        draw.pick(&[1, 1, 2])
    );
    for nth in 0..draw.random.random_range(3..=6) {
        text += &format!("[[traffic]]\nname = 't{nth}'\n{}\n", one_a_line(&draw.contestant()));
    }
    text
}

/// Two connections that hardly meet, of any kind and on any transport, through a fault that only their timers can mend.
pub fn outage(seed: u64, scale: Scale) -> String {
    let mut draw = Draw { random: stream(seed, 2, Purpose::Traffic), scale, hosts: 4 };
    let transport = draw.pick(&["roce-v2", "roce-v2", "infiniband", "iwarp", "tcp", "uet"]);
    let Scale { gbps, millis, .. } = scale;
    let mut text = format!(
        "seed = {seed}\nduration = '{millis}ms'\ntransport = '{transport}'\nnic.mtu = 4200\n\
         topology = {{ kind = 'leaf-spine', leaves = 2, spines = 2, hosts_per_leaf = 2 }}\n\
         links.host.rate = '{gbps}Gbps'\nlinks.fabric.rate = '{}Gbps'\n",
        4 * gbps
    );
    if transport == "roce-v2" {
        text += draw.pick(&["", "nic.adaptive_timeout = 'unlimited'\n", "pfc.watchdog.enabled = true\n"]);
    }
    for (nth, hosts) in [["h0", "h2"], draw.pick(&[["h1", "h3"], ["h3", "h1"]])].into_iter().enumerate() {
        text += &format!("[[traffic]]\nname = 't{nth}'\n{}\n", one_a_line(&draw.connection(hosts)));
    }
    text + &format!("[[fault]]\n{}\n", one_a_line(&draw.mishap()))
}

/// Any kind of traffic, mostly at a load that the fabric can carry, and mostly with a fault.
pub fn scenario(seed: u64, scale: Scale) -> String {
    let mut random = stream(seed, 0, Purpose::Traffic);
    let [leaves, hosts_per_leaf] = [scale.most_leaves, 3].map(|most| random.random_range(2..=most));
    let mut draw = Draw { random, scale, hosts: leaves * hosts_per_leaf };
    let transport = draw.pick(&["roce-v2", "roce-v2", "roce-v2", "infiniband", "iwarp", "tcp"]);
    let Scale { gbps, millis, .. } = scale;
    let mut text = format!(
        "seed = {seed}\nduration = '{millis}ms'\ntransport = '{transport}'\nnic.mtu = 4200\n\
         topology = {{ kind = 'leaf-spine', leaves = {leaves}, spines = 2, hosts_per_leaf = {hosts_per_leaf} }}\n\
         links.host.rate = '{gbps}Gbps'\nlinks.fabric.rate = '{}Gbps'\n",
        draw.pick(&[gbps, 4 * gbps])
    );
    if transport == "roce-v2" {
        text += draw.pick(&["", "", "congestion.algorithm = 'none'\n", "congestion.algorithm = 'dctcp'\n"]);
        text += draw.pick(&["", "pfc.watchdog = { detect = '100ms', poll = '100ms', restore = '200ms' }\n"]);
    }
    for nth in 0..draw.pick(&[1, 2]) {
        text += &format!("[[traffic]]\nname = 't{nth}'\n{}\n", one_a_line(&draw.traffic()));
    }
    text + &draw.fault().map_or(String::new(), |keys| format!("[[fault]]\n{}\n", one_a_line(&keys)))
}

fn one_a_line(keys: &str) -> String {
    let table: toml::Table = format!("keys = {{ {keys} }}").parse().expect("the keys are TOML");
    table["keys"].as_table().expect("it is a table").to_string()
}

/// With `auto`, which here skips in a run of any size, or with `packets`.
pub fn run(scenario: &str, engine: &str, threads: usize) -> Run {
    let built = scenario_from_text("case", scenario).and_then(|mut source| {
        source.set(&format!("engine={engine}"))?;
        Model::with_traffic(&source)
    });
    let mut model = built.unwrap_or_else(|error| panic!("{error}\n{scenario}"));
    model.skips_however_small = true;
    model.run(&Control { threads, ..Control::PLAIN })
}

/// The shares by which a run differs from the same in packets, each for the worst of its traffics.
#[derive(Clone, Copy, Debug, Default)]
pub struct Difference {
    pub goodput: f64,
    pub p99: f64,
    pub hosts_hit: f64,
    pub longest_hit: f64,
    /// Whether the watchdog's trips, the failed connections or a deadlock differ.
    pub in_events: bool,
}

fn apart(found: f64, truth: f64) -> f64 {
    if found == truth { 0.0 } else { (found / truth - 1.0).abs() }
}

impl Difference {
    pub fn of(found: &Summary, truth: &Summary) -> Difference {
        let traffics = || found.traffic.values().zip(truth.traffic.values());
        let p99 = |times: &rdmasim_run::results::Distribution| times.p99.unwrap_or(f64::MAX);
        let events =
            |run: &Summary| (run.outcome == Outcome::Deadlock, run.watchdog_trips, run.blast_radius.failed_connections);
        Difference {
            goodput: traffics().map(|(found, truth)| apart(found.goodput_gbps, truth.goodput_gbps)).fold(0.0, f64::max),
            p99: traffics().map(|(found, truth)| apart(p99(&found.fct_us), p99(&truth.fct_us))).fold(0.0, f64::max),
            hosts_hit: apart(found.blast_radius.hosts as f64, truth.blast_radius.hosts as f64),
            longest_hit: apart(found.blast_radius.duration_us, truth.blast_radius.duration_us),
            in_events: events(found) != events(truth),
        }
    }

    pub fn is_as_stated(&self) -> bool {
        self.goodput <= 0.03 && self.p99 <= 0.1 && self.hosts_hit <= 0.05 && !self.in_events
    }
}

/// Whether a run is as stated against packets in which the fault starts a moment later.
///
/// A jump changes the instant of each flow's cycle at which a fault finds it, and packets turn on that too: a connection
/// that is caught with nothing outstanding never times out.
pub fn is_chance(scenario: &str, found: &Summary) -> bool {
    let Some((before, rest)) = scenario.split_once("\nat = \"") else { return false };
    let (micros, after) = rest.split_once("us").expect("it is in microseconds");
    let micros: u64 = micros.parse().expect("it is whole");
    [3, 10, 30, 100, 300, 1300].into_iter().any(|later| {
        let nudged = format!("{before}\nat = \"{}us{after}", micros + later);
        Difference::of(found, &run(&nudged, "packets", 1).summary()).is_as_stated()
    })
}
