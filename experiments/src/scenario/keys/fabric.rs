//! Keys for wiring, links, routing and framing.

use crate::scenario::section::section;
use crate::scenario::values::*;

keywords!(TopologyKind {
    Direct = "direct",
    SingleSwitch = "single-switch",
    LeafSpine = "leaf-spine",
    FatTree = "fat-tree",
    Ring = "ring",
    Mesh = "mesh",
    Custom = "custom",
});

type Count = Whole<1, { rdmasim_topologies::MAX_HOSTS }>;

/// A count for a generated fabric, or names for a custom one.
#[derive(Clone, Debug, PartialEq)]
pub enum Nodes {
    Count(u32),
    Names(Vec<String>),
}

impl KeyValue for Nodes {
    fn kind() -> String {
        "count, or list of names".into()
    }
    fn read(value: &toml::Value) -> crate::Result<Self> {
        match value.as_array() {
            Some(names) => {
                names.iter().map(|name| Ok(Text::read(name)?.0)).collect::<crate::Result<_>>().map(Nodes::Names)
            }
            None => {
                Whole::<2, { rdmasim_topologies::MAX_HOSTS }>::read(value).map(|count| Nodes::Count(count.0 as u32))
            }
        }
    }
    fn write(&self) -> toml::Value {
        match self {
            Nodes::Count(count) => (*count).into(),
            Nodes::Names(names) => names.clone().into(),
        }
    }
    fn schema() -> schemars::Schema {
        schemars::json_schema!({ "type": ["integer", "array"], "items": { "type": "string" }, "title": Self::kind() })
    }
}
key_value_serde!([] Nodes);

section! {
    /// Generated names are h0.., s0.., leaf0.., spine0.. and core0..; hosts are numbered switch by switch.
    Topology {
        /// `direct` is two hosts on one cable, and `mesh` cables every host to every other.
        kind: TopologyKind,
        /// A count for `single-switch` and `mesh`; names for `custom`.
        hosts: Nodes,
        /// A count for `ring`; names for `custom`.
        switches: Nodes,
        /// For `ring`. Default: 1.
        hosts_per_switch: Count,
        /// For `leaf-spine`.
        leaves: Count,
        /// For `leaf-spine`.
        spines: Count,
        /// For `leaf-spine`.
        hosts_per_leaf: Count,
        /// For `leaf-spine`: parallel links from each leaf to each spine. Default: 1.
        links_per_spine: Whole<1, 1024>,
        /// For `fat-tree`: ports on each switch. It has k³/4 hosts.
        k: Whole<2, 1024>,
        /// For `custom`: pairs of names, such as `[["h0", "s0"], ["h1", "s0"]]`.
        links: Vec<List<Text>>,
    }
}

section! {
    Links {
        /// A link with a host at either end.
        host: Link,
        /// A link between switches. What is not given follows `links.host`.
        fabric: Link,
    }
}

section! {
    Link {
        /// The data rate.
        rate: BitRate = "\"100Gbps\"",
        /// One way.
        delay: Duration<1, SECOND> = "\"1us\"",
    }
}

keywords!(RoutingAlgorithm { Shortest = "shortest", });
keywords!(Balance { Ecmp = "ecmp", });
keywords!(Hash { Seeded = "seeded", Murmur3 = "murmur3", });

section! {
    Routing {
        /// Which paths are allowed.
        algorithm: RoutingAlgorithm = "\"shortest\"",
        /// How traffic is spread over equal paths.
        balance: Balance = "\"ecmp\"",
        /// `seeded` follows the scenario's seed. `murmur3` is the HPCC ns-3 simulator's: it is fixed by the numbers that
        /// end the nodes' names.
        hash: Hash = "\"seeded\"",
    }
}

section! {
    /// The defaults are RoCEv2 over IPv4.
    Wire {
        /// Adds a 4-byte VLAN tag, which carries the priority as PCP.
        vlan: Flag = "false",
        /// Adds 20 bytes for IPv6.
        ipv6: Flag = "false",
        /// Headers and trailers of every data packet.
        header: Bytes<1, 160> = "\"62B\"",
        /// Added to the first packet of a Write, and to a Read Request.
        reth: Bytes<0, 32> = "\"16B\"",
        /// Added to the first and last Read Response.
        aeth: Bytes<0, 32> = "\"4B\"",
        /// A whole ACK or NAK.
        ack_frame: Bytes<1, 200> = "\"66B\"",
        /// A whole CNP.
        cnp_frame: Bytes<1, 200> = "\"78B\"",
        /// A whole pause frame.
        pause_frame: Bytes<1, 200> = "\"64B\"",
        /// Shorter frames are padded to this.
        min_frame: Bytes<0, 200> = "\"64B\"",
        /// Whether payload is padded to a multiple of four bytes.
        pad: Flag = "true",
        /// Preamble and inter-frame gap: link time that no buffer holds.
        gap: Bytes<0, 200> = "\"20B\"",
    }
}
