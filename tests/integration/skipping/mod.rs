//! Runs that skip time, against the same runs in packets.

mod arrivals;
mod draw;
mod phases;
mod shares;
mod traps;

use draw::{Difference, Scale};
use rdmasim_run::results::{Run, Summary};

use crate::support::Case;

/// With `auto`, as if it were large enough, and then in packets.
fn both(case: &Case) -> [Run; 2] {
    ["auto", "packets"].map(|engine| {
        let mut model = case.set(&format!("engine={engine}")).model();
        model.skips_however_small = true;
        model.run(&rdmasim_sim::Control::PLAIN)
    })
}

/// Holds the first to the stated errors, having skipped at least this share.
#[track_caller]
fn agree(case: &Case, least_skipped: f64) -> [Summary; 2] {
    let [found, truth] = both(case).map(|run| run.summary());
    let difference = Difference::of(&found, &truth);
    assert!(difference.is_as_stated(), "{difference:?}\n{case}");
    assert!(1.0 - found.method.packet_share >= least_skipped, "{} ran in packets\n{case}", found.method.packet_share);
    assert_eq!(truth.method.packet_share, 1.0);
    [found, truth]
}

fn slow_star(hosts: u32) -> Case {
    Case::star(hosts).set("links.host.rate=10Gbps duration=1s")
}

/// Returns how many runs' worth was skipped.
fn hold_to_packets(scenarios: impl Iterator<Item = String>) -> f64 {
    let mut skipped = 0.0;
    for scenario in scenarios {
        let found = draw::run(&scenario, "auto", 1).summary();
        if !found.method.skipped.is_empty() {
            let difference = Difference::of(&found, &draw::run(&scenario, "packets", 1).summary());
            assert!(difference.is_as_stated() || draw::is_chance(&scenario, &found), "{difference:?}\n{scenario}");
            skipped += 1.0 - found.method.packet_share;
        }
    }
    skipped
}

#[test]
fn random_scenarios_hold_the_stated_errors() {
    let scale = Scale { gbps: 10, most_leaves: 2, millis: 1200 };
    assert!(hold_to_packets((0..12).map(|seed| draw::scenario(seed, scale))) > 4.0);
}

#[test]
fn random_contests_hold_the_stated_errors() {
    let scale = Scale { gbps: 10, most_leaves: 3, millis: 5000 };
    assert!(hold_to_packets((0..8).map(|seed| draw::contest(seed, scale))) > 2.0);
}

#[test]
fn random_outages_hold_the_stated_errors() {
    let scale = Scale { gbps: 10, most_leaves: 2, millis: 2000 };
    assert!(hold_to_packets((0..8).map(|seed| draw::outage(seed, scale))) > 3.0);
}

#[test]
fn threads_change_no_byte() {
    let scenario = "duration = '2s'\ntopology = { kind = 'leaf-spine', leaves = 4, spines = 2, hosts_per_leaf = 4 }\n\
        links.host.rate = '10Gbps'\nnic.mtu = 4200\npfc.watchdog.enabled = true\n\
        traffic = [{ pattern = 'poisson', size = '8KB', load = 0.1 }, { pattern = 'permutation', max_rate = '1Gbps' }]\n\
        fault = [{ kind = 'pause-storm', host = 'h0', at = '1s', until = '1005ms' }]";
    let [one, two] = [1, 2].map(|threads| draw::run(scenario, "auto", threads));
    assert!(one.observations.cuts.len() >= 2);
    assert!(one.observations == two.observations);
    assert_eq!(one.summary(), two.summary());
}

#[test]
fn a_small_run_or_a_question_of_extremes_stays_in_packets() {
    let small = slow_star(2).pairs("a", "h0", "h1", "max_rate = '1Gbps'");
    assert_eq!(small.summary().method.packet_share, 1.0);
    assert!(small.set("engine=fast").summary().method.packet_share < 0.01);
    let load = slow_star(3).with("traffic", "pattern = 'poisson', size = '8KB', load = 0.1").set("duration=1s");
    let share = |metric: &str| {
        let case = load.with("require", &format!("metric = '{metric}', max = '1s'"));
        both(&case)[0].summary().method.packet_share
    };
    assert!(share("fct_us.p99") < 0.8);
    assert_eq!(share("fct_us.max"), 1.0);
    assert_eq!(both(&small.with("require", "metric = 'fairness', min = 0.9"))[0].summary().method.packet_share, 1.0);
}

#[test]
fn a_long_flow_ends_on_time_with_all_its_bytes() {
    for transport in ["roce-v2", "infiniband", "iwarp", "tcp"] {
        for keys in ["size = '500000001B'", "size = '300MB', message = '1MB'"] {
            let case = slow_star(2).set(&format!("transport={transport} switch.model= congestion.algorithm="));
            let [found, truth] = both(&case.pairs("a", "h0", "h1", keys));
            let [time, true_time] = [&found, &truth].map(|run| run.flows[0].completion_time().unwrap().0 as f64);
            assert!((time / true_time - 1.0).abs() < 0.01, "{transport}, {keys}: {time} and {true_time}");
            assert_eq!(found.flows[0].delivered, truth.flows[0].delivered, "{transport}, {keys}");
            assert!(found.summary().method.packet_share < 0.3, "{transport}, {keys}");
        }
    }
}

#[test]
fn a_storm_keeps_the_dates_of_its_trips_failures_and_reconnections() {
    let storm = slow_star(4)
        .set("duration=3s")
        .pairs("jammed", "h1", "h0", "max_rate = '1Gbps'")
        .pairs("victim", "h1", "h2", "max_rate = '1Gbps'")
        .pairs("apart", "h2", "h3", "max_rate = '1Gbps'")
        .with("fault", "kind = 'pause-storm', host = 'h0', at = '250ms', until = '1500ms'");
    let defences = [
        "pfc.watchdog.enabled=true",
        "pfc.watchdog.enabled=false",
        "nic.stall_timeout=150ms",
        "transport=infiniband switch.model= congestion.algorithm=",
        "transport=tcp congestion.algorithm=",
    ];
    for defence in defences {
        let [found, truth] = both(&storm.set(defence));
        let trips = |run: &Run| Vec::from_iter(run.trips().into_iter().map(|(_, trip)| trip));
        assert_eq!(trips(&found), trips(&truth), "{defence}");
        let [found, truth] = [found, truth].map(|run| run.summary());
        let difference = Difference::of(&found, &truth);
        assert!(difference.is_as_stated() && difference.longest_hit < 0.02, "{defence}: {difference:?}");
        assert!(found.timeouts.abs_diff(truth.timeouts) <= 1 && found.reconnects == truth.reconnects, "{defence}");
        assert!(found.method.packet_share < 0.25, "{defence}: {}", found.method.packet_share);
    }
}

#[test]
fn a_closed_loop_waits_out_its_timeout_in_a_jump() {
    let keys = "pattern = 'rpc', clients = 'h1..h2', targets = 'h0', request = '1KB', response = '4KB', depth = 1, \
                service_time = '20us', timeout = '300ms'";
    let case = slow_star(3).with("traffic", keys).with("fault", "kind = 'pause-storm', host = 'h0', at = '400ms'");
    let [found, truth] = agree(&case, 0.5);
    assert_eq!((found.flows.failed, truth.flows.failed), (2, 2));
}

#[test]
fn counters_and_the_series_cover_what_was_skipped() {
    let [found, truth] = both(&slow_star(3).set("duration=500ms switch.buffer=1MB").incast("h1..h2", "h0", ""));
    let [found_summary, true_summary] = [&found, &truth].map(Run::summary);
    assert!(found_summary.method.packet_share < 0.5);
    let figures = |summary: &Summary| {
        let counts = [summary.pause_frames, summary.data_packet_hops, summary.worst_port.peak_queue_bytes];
        counts.map(|count| count as f64).into_iter().chain([summary.pause_roots[0].paused_us])
    };
    for (found, truth) in figures(&found_summary).zip(figures(&true_summary)) {
        assert!((found / truth - 1.0).abs() < 0.03, "{found} for {truth}");
    }
    for (found, truth) in found.timeline()[0].samples.iter().zip(&truth.timeline()[0].samples) {
        assert!(found.start == truth.start && (found.gbps / truth.gbps - 1.0).abs() < 0.01);
    }
}
