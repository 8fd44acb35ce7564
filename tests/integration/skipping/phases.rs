//! What a fault finds after a jump: the same arrivals and the same instants as in packets, or else a second run.

use std::sync::atomic::{AtomicU32, Ordering};

use rdmasim_run::results::{Run, Summary};
use rdmasim_sim::{Control, Progress};

use super::{agree, both, slow_star};
use crate::support::Case;

#[test]
fn the_arrivals_after_a_jump_are_those_of_packets() {
    let requests = "clients = 'h2..h3', targets = 'h0..h1', request = '256B', response = '4KB', rate = 30000";
    let loads = [
        "pattern = 'poisson', size = '8KB', load = 0.1".to_string(),
        "pattern = 'poisson', size = '2KB', load = 0.05, burst = 3".to_string(),
        format!("pattern = 'rpc', {requests}"),
        format!("pattern = 'rpc', {requests}, burst = 2"),
    ];
    for load in loads {
        let [found, truth] = both(&slow_star(4).with("traffic", &load));
        let landing = found.observations.cuts.last().map(|cut| cut.from + cut.length).expect("it skips");
        let last_flows = |run: &Run| {
            let demands = run.resolved.workload.flows.iter().map(|flow| flow.demand);
            let late = demands.filter(|demand| demand.start.micros() > landing.micros() + 120.0);
            Vec::from_iter(late.map(|demand| (demand.start, demand.source, demand.destination, demand.bytes)))
        };
        assert!(last_flows(&found).len() > 50 && last_flows(&found) == last_flows(&truth), "{load}");
    }
}

fn jammed(traffic: &str, at: u32) -> Case {
    Case::on("kind = 'leaf-spine', leaves = 3, spines = 2, hosts_per_leaf = 3")
        .set("duration=600ms links.host.rate=10Gbps links.fabric.rate=40Gbps nic.ack_timeout=10ms switch.buffer=1MB")
        .with("traffic", &format!("name = 'a', pattern = 'permutation', {traffic}"))
        .with("traffic", "name = 'b', pattern = 'permutation', max_rate = '1310Mbps'")
        .with("fault", &format!("kind = 'pause-storm', host = 'h0', at = '{at}us', until = '450ms'"))
}

/// A flow that a pause catches with nothing outstanding never times out.
#[test]
fn paced_flows_lose_the_same_connections_with_no_second_run() {
    let mut counts = Vec::new();
    for at in [300_000, 300_017, 300_041, 300_073] {
        let [found, truth] = both(&jammed("max_rate = '1730Mbps'", at));
        assert!(found.observations.cuts[0].from.micros() < 10_000.0);
        let [failed, truly_failed] = [found, truth].map(|run| run.observations.activity.unwrap().failed);
        assert_eq!(failed, truly_failed, "at {at} us");
        counts.push(failed.len());
    }
    assert!(counts.iter().any(|count| *count != counts[0]), "the instant should matter: {counts:?}");
}

/// Flows of one rate meet at the same instants, and the order in which a switch takes them decides who is freed first.
#[test]
fn ties_fall_as_they_do_in_packets() {
    for at in [200_000, 203_700, 210_000, 220_001] {
        let case = Case::on("kind = 'leaf-spine', leaves = 3, spines = 2, hosts_per_leaf = 4")
            .set("transport=infiniband switch.model= nic.model= congestion.algorithm= links.host.rate=QDR duration=950ms")
            .pairs("a", "h0..h3", "h4..h7", "max_rate = '4Gbps'")
            .pairs("b", "h8..h11", "h0..h3", "max_rate = '4Gbps'")
            .with("fault", &format!("kind = 'pause-storm', host = 'h4', at = '{at}us', until = '900ms'"));
        let [found, _] = agree(&case, 0.2);
        assert!(found.blast_radius.failed_connections > 0);
    }
}

#[test]
fn a_run_starts_again_if_a_jump_may_have_changed_which_connections_fail() {
    let case = jammed("message = '1MB'", 300_000);
    let restarts = AtomicU32::new(0);
    let on_progress = &|at: Progress| _ = restarts.fetch_add(at.is_restart.into(), Ordering::Relaxed);
    let mut model = case.model();
    model.skips_however_small = true;
    let found = model.run(&Control { on_progress, ..Control::PLAIN }).summary();
    assert_eq!(restarts.into_inner(), 1);
    assert!(found.blast_radius.bystander_failed_connections > 0);
    assert!(found.method.skipped.iter().all(|stretch| stretch.from_us >= 300_000.0));
    agree(&case, 0.0);

    let says_so = |summary: Summary| summary.verdict.iter().any(|line| line.contains("partly chance"));
    assert!(says_so(case.set("engine=fast").summary()) && !says_so(found));
    let [budgeted, _] = both(&case.set("most_packet_time=280ms")).map(|run| run.summary());
    assert!(budgeted.simulated_us == 600_000.0 && says_so(budgeted));
}
