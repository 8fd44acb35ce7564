//! Flows that compete for a link, whose shares of it move far more slowly than its sum.

use super::{agree, both};
use crate::support::Case;

fn leaves(count: u32, hosts_per_leaf: u32, settings: &str) -> Case {
    Case::on(&format!("kind = 'leaf-spine', leaves = {count}, spines = 1, hosts_per_leaf = {hosts_per_leaf}"))
        .set("links.host.rate=25Gbps links.host.delay= links.fabric.rate=25Gbps switch.model= nic.model= nic.mtu=4200")
        .set(settings)
}

/// It starts with half of each link, and has a quarter after half a second.
#[test]
fn a_flow_that_crosses_two_full_links_goes_on_losing() {
    let case = leaves(4, 4, "congestion.algorithm=dcqcn duration=1500ms seed=2")
        .pairs("both", "h0", "h4", "")
        .pairs("first", "h1", "h8", "")
        .pairs("second", "h12", "h5", "");
    let [_, truth] = agree(&case, 0.0);
    assert!(truth.traffic["both"].goodput_gbps < 0.3 * 25.0);
}

#[test]
fn a_small_fabric_waits_for_that_flow_among_many_that_meet_nothing() {
    let from = "['h0', 'h1', 'h12', 'h2', 'h3', 'h6', 'h7', 'h10', 'h11', 'h14', 'h15']";
    let to = "['h4', 'h8', 'h5', 'h3', 'h2', 'h7', 'h6', 'h11', 'h10', 'h15', 'h14']";
    let case = leaves(4, 4, "congestion.algorithm=dcqcn duration=2500ms")
        .with("traffic", &format!("pattern = 'pairs', from = {from}, to = {to}"));
    let [found, truth] = [case.run(), case.set("engine=packets").run()];
    assert!(found.summary().method.packet_share < 0.6);
    for (found, truth) in found.flows.iter().zip(&truth.flows) {
        crate::support::assert_near(found.goodput_gbps(), truth.goodput_gbps(), 0.2);
    }
}

#[test]
fn a_flow_that_joins_late_takes_its_share_slowly() {
    let case = leaves(2, 3, "congestion.algorithm=dcqcn duration=1500ms")
        .pairs("first", "h5", "h1", "")
        .pairs("capped", "h3", "h2", "max_rate = '12200Mbps'")
        .pairs("late", "h4", "h1", "start = '200ms'");
    agree(&case, 0.0);
}

/// It crosses a full link, and starts a little short of its cap, but has nothing to lose there.
#[test]
fn a_small_capped_flow_calls_for_no_long_window() {
    let case = leaves(2, 4, "congestion.algorithm=dcqcn duration=1s")
        .pairs("large", "h0..h2", "h4..h6", "max_rate = '8Gbps'")
        .pairs("small", "h3", "h7", "max_rate = '1Gbps'");
    agree(&case, 0.85);
}

#[test]
fn the_estimate_allows_for_the_time_that_shares_take() {
    let likely_share = |settings: &str, to: &str| {
        let case = leaves(2, 3, "duration=100s").set(settings).pairs("a", "h0", "h3", "").pairs("b", "h4", to, "");
        let estimate = case.model().estimate();
        estimate.cpu_s / estimate.cpu_s_in_packets
    };
    assert!(likely_share("congestion.algorithm=dcqcn", "h5") < 0.005);
    assert!((0.02..0.04).contains(&likely_share("congestion.algorithm=dcqcn", "h3")));
    assert_eq!(likely_share("congestion.algorithm=hpcc", "h3"), 1.0);
}

#[test]
fn hpcc_is_skipped_only_while_nothing_competes() {
    let alone = leaves(4, 3, "congestion.algorithm=hpcc duration=400ms").pairs("a", "h10", "h0", "");
    agree(&alone, 0.9);
    let [found, truth] = both(&alone.pairs("b", "h8", "h0", "start = '100ms'")).map(|run| run.summary());
    assert!(found.method.skipped.is_empty());
    assert_eq!(found.traffic, truth.traffic);
}
