//! What pausing achieves, and what it costs.

use rdmasim::Outcome;

use crate::support::{Case, PAYLOAD_SHARE, assert_near, has_finding};

const FIXED: &str = "pfc.pause_at=100KB pfc.resume_at=80KB";
const STEADY: &str = "duration=4ms warmup=1ms";

fn incast() -> Case {
    Case::star(5).incast("h1..h4", "h0", "size = '2MB'").set(FIXED)
}

/// `h1` sends at 100 Gb/s to `h0`, whose link takes only 1 Gb/s.
fn choked() -> Case {
    Case::star(3).with("override", "nodes = 'h0', link = { rate = '1Gbps' }").pairs("a", "h1", "h0", "").set(FIXED)
}

#[test]
fn an_incast_loses_nothing_and_keeps_its_link_full() {
    let summary = incast().summary();
    assert_eq!((summary.drops, summary.flows.completed), (0, 4));
    assert!(summary.pause_frames > 0);
    assert_near(summary.fct_us.max.unwrap(), 8e6 * 8.0 / (100e3 * PAYLOAD_SHARE), 0.01);
    assert_eq!(summary.worst_port.name, "s0 to h0");
}

#[test]
fn a_dynamic_threshold_leaves_n_senders_n_alpha_over_one_plus_n_alpha_of_the_pool() {
    let case = Case::star(5).incast("h1..h4", "h0", "").set("duration=2ms switch.buffer=20MB pfc.headroom=60KB");
    let pool = 20e6 - 5.0 * 60e3;
    for alpha in [0.125, 1.0] {
        let peak = case.set(&format!("pfc.alpha={alpha}")).summary().worst_port.peak_queue_bytes;
        assert_near(peak as f64, pool * 4.0 * alpha / (1.0 + 4.0 * alpha), 0.02);
    }
}

#[test]
fn a_link_is_shared_by_ingress_port_and_not_by_flow() {
    let rates = Case::chain(&[2, 2]).incast("h1..h3", "h0", "").set(FIXED).set(STEADY).goodputs();
    for (rate, share) in rates.into_iter().zip([0.5, 0.25, 0.25]) {
        assert_near(rate, 100.0 * PAYLOAD_SHARE * share, 0.06);
    }
}

#[test]
fn a_victim_is_held_to_the_rate_of_the_flow_that_it_shares_a_paused_link_with() {
    let case = Case::chain(&[3, 2]).pairs("victim", "h4", "h2", "").pairs("near", "h1", "h0", "");
    let rates = case.pairs("far", "h3", "h0", "").set("links.fabric.rate=400Gbps").set(STEADY);
    let rates = rates.set("pfc.pause_at=500KB pfc.resume_at=480KB").goodputs();
    assert_near(rates[0], rates[2], 0.05);
    assert_near(rates[0], 50.0 * PAYLOAD_SHARE, 0.15);
}

#[test]
fn headroom_must_hold_a_round_trip_and_the_peers_response() {
    // 20 us there and back and 4 us to respond are 300 KB at 100 Gb/s, less the 1% that drains meanwhile.
    let case = choked().set("duration=200us links.host.delay=10us nic.pause_response=4us");
    for (headroom, short) in [("auto", false), ("315KB", false), ("285KB", true)] {
        let summary = case.set(&format!("pfc.headroom={headroom}")).summary();
        assert_eq!((summary.drops > 0, has_finding(&summary, "headroom-short")), (short, short), "{headroom}");
        assert!(summary.drop_sites.iter().all(|site| site.cause == "headroom" && site.port == "s0 to h1"));
    }
}

#[test]
fn automatic_headroom_that_cannot_fit_is_reported() {
    let summary = incast().set("links.host.delay=50us switch.buffer=2MB").summary();
    assert!(has_finding(&summary, "headroom-short"));
    assert_eq!(summary.drop_sites[0].cause, "shared-headroom");
}

#[test]
fn global_pause_stops_the_priorities_that_pfc_lets_through() {
    let case = choked().pairs("other", "h1", "h2", "priority = 4").set("pfc.priorities=[3,4]").set(STEADY);
    assert_near(case.goodputs()[1], 99.0 * PAYLOAD_SHARE, 0.02);
    let global = case.set("pfc.mode=global duration=20ms").goodputs();
    assert_near(global[1], global[0], 0.1);
}

#[test]
fn a_pause_is_refreshed_on_time_and_lapses_if_it_is_not() {
    // 1000 quanta are 5.12 us, far less than the choked port needs to drain.
    let case = choked().set("duration=2ms pfc.quanta=1000");
    let (refreshed, lapsing) = (case.summary(), case.set("pfc.refresh=2").summary());
    assert_eq!(refreshed.drops, 0);
    assert_near(refreshed.pause_frames as f64, 2000.0 / 2.56, 0.03);
    assert!(lapsing.drops > 100, "{}", lapsing.drops);
    let untimed = choked().set("duration=2ms pfc.expires=false").summary();
    assert!(untimed.drops == 0 && (1..10).contains(&untimed.pause_frames), "{untimed:?}");
}

#[test]
fn a_lost_resume_costs_only_the_rest_of_the_pause() {
    let summary = incast().loss("s0", "h1", "probability = 1.0, at = '20us', until = '200us'").summary();
    assert_eq!((summary.flows.completed, summary.timeouts), (4, 0));
    assert!(summary.drops > 0);
}

#[test]
fn traffic_outside_the_lossless_priorities_is_reported_and_dropped() {
    let summary = incast().set("traffic.incast.priority=0 switch.buffer=1MB").summary();
    assert!(has_finding(&summary, "priority-not-lossless") && summary.drops > 0 && summary.pause_frames == 0);
}

#[test]
fn a_ring_deadlocks_when_its_flows_close_the_circle() {
    let ring = Case::on("kind = 'ring', switches = 7").set(FIXED).pairs("a", "h0..h3", "h3..h6", "size = '5MB'");
    assert_eq!(ring.summary().flows.completed, 4);
    let summary = ring.pairs("b", "h4..h6", "h0..h2", "size = '5MB'").summary();
    assert_eq!((summary.outcome, summary.timeouts, summary.drops), (Outcome::Deadlock, 0, 0));
    assert_eq!((summary.flows.unfinished, summary.fct_us.p50), (7, None));
    assert!(summary.verdict[0].contains("s6 to s0"), "{}", summary.verdict[0]);
}
