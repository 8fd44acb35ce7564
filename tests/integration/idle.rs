//! One flow on an idle fabric, where arithmetic gives the time to the picosecond.

use rand::seq::IndexedRandom;
use rdmasim_sim::random::{Purpose, stream};

use crate::support::{Case, PAYLOAD_SHARE, assert_near};

/// Picoseconds at 100 Gb/s.
const BYTE: u64 = 80;
const LINK: u64 = 1_000_000;
/// Wire bytes, with preamble and gap.
const HEADERS: u64 = 62 + 20;
const ACK: u64 = 66 + 20;
const READ_REQUEST: u64 = 78 + 20;

/// For 10,000 B: the operation, the wire bytes of its three data frames, and those of the one frame the other way.
const OPERATIONS: [(&str, [u64; 3], u64); 3] = [
    ("write", [4096 + HEADERS + 16, 4096 + HEADERS, 1808 + HEADERS], ACK),
    ("send", [4096 + HEADERS, 4096 + HEADERS, 1808 + HEADERS], ACK),
    ("read", [4096 + HEADERS + 4, 4096 + HEADERS, 1808 + HEADERS + 4], READ_REQUEST),
];

fn time_of(operation: &str, fabric: &Case) -> u64 {
    fabric.pairs("a", "h0", "h1", &format!("size = '10000B', operation = '{operation}'")).picos()
}

#[test]
fn one_cable_costs_the_bytes_and_a_round_trip() {
    for (operation, frames, back) in OPERATIONS {
        let expected = (frames.iter().sum::<u64>() + back) * BYTE + 2 * LINK;
        assert_eq!(time_of(operation, &Case::direct()), expected, "{operation}");
    }
}

#[test]
fn each_store_and_forward_switch_adds_the_longest_frame_and_its_latency() {
    for (operation, frames, back) in OPERATIONS {
        let per_switch = (frames[0] + back) * BYTE + 2 * (LINK + 300_000);
        let expected = time_of(operation, &Case::direct()) + 3 * per_switch;
        assert_eq!(time_of(operation, &Case::chain(&[1, 0, 1]).set("switch.latency=300ns")), expected, "{operation}");
    }
}

#[test]
fn each_cut_through_switch_adds_64_bytes_and_its_latency() {
    let fabric = Case::chain(&[1, 0, 1]).set("switch.latency=300ns switch.forwarding=cut-through");
    for (operation, ..) in OPERATIONS {
        let expected = time_of(operation, &Case::direct()) + 3 * 2 * (64 * BYTE + LINK + 300_000);
        assert_eq!(time_of(operation, &fabric), expected, "{operation}");
    }
}

#[test]
fn a_frame_does_not_cut_through_to_a_faster_port() {
    let fabric = Case::chain(&[1, 1]).set("switch.forwarding=cut-through links.fabric.rate=400Gbps");
    let one_way = |frame: u64| 2 * frame * BYTE + 64 * BYTE / 4 + 3 * LINK;
    let time = fabric.pairs("a", "h0", "h1", "size = '4096B', operation = 'send'").picos();
    assert_eq!(time, one_way(4096 + HEADERS) + one_way(ACK));
}

#[test]
fn goodput_is_the_payloads_share_of_the_wire() {
    let flow = Case::direct().pairs("a", "h0", "h1", "size = '20MB'");
    for (settings, share) in [
        ("", PAYLOAD_SHARE),
        ("nic.mtu=1500", 1024.0 / 1106.0),
        ("nic.mtu=1500 wire.vlan=true wire.ipv6=true", 1024.0 / 1130.0),
    ] {
        assert_near(flow.set(settings).summary().goodput_gbps, 100.0 * share, 0.001);
    }
}

/// Slowdown divides by a formula, which this holds to the packets.
#[test]
fn a_lone_flow_has_a_slowdown_of_one() {
    let mut random = stream(1, 0, Purpose::Traffic);
    let mut pick = |choices: &[&'static str]| *choices.choose(&mut random).unwrap();
    for _ in 0..150 {
        let flow = format!(
            "size = '{}', operation = '{}', {}",
            pick(&["1B", "1023B", "4096B", "4097B", "50KB", "333333B"]),
            pick(&["write", "read", "send"]),
            pick(&["", "", "max_rate = '3Gbps'", "message = '10KB', depth = 1", "message = '6KB', depth = 4"]),
        );
        let case = Case::chain(&[1, 0, 1])
            .pairs("a", "h0", "h1", &flow)
            .set(pick(&["links.fabric.rate=25Gbps", "links.fabric.rate=56Gbps", "links.fabric.rate=400Gbps", ""]))
            .set(pick(&["switch.forwarding=cut-through", "switch.latency=450ns", ""]))
            .set(pick(&["nic.mtu=1500", "nic.ack_every=1", ""]));
        let slowdown = case.summary().slowdown.max.unwrap();
        // The formula leaves out one ACK waiting behind another, and approximates a window of messages.
        let tolerance = if flow.contains("message") || flow.contains("4097B") { 0.005 } else { 1e-6 };
        assert!((slowdown - 1.0).abs() < tolerance, "slowdown {slowdown}\n{case}");
    }
}
