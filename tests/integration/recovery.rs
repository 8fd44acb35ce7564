//! Every loss is recovered or fails its flow.

use rdmasim::Outcome;

use crate::support::{Case, assert_near};

const MODES: [&str; 3] = ["go-back-0", "go-back-n", "selective"];
const OPERATIONS: [&str; 3] = ["write", "send", "read"];
/// Drops only the 50th frame, which starts within 17 us.
const FIFTIETH: &str = "every = 50, until = '20us'";

/// 100 full packets from `h0` to `h1`, which take 33.4 us to send.
fn flow(mode: &str, operation: &str) -> Case {
    let case = Case::direct().pairs("a", "h0", "h1", &format!("size = '400KiB', operation = '{operation}'"));
    case.set(&format!("nic.recovery={mode} nic.ack_timeout=1ms"))
}

fn every_flow() -> impl Iterator<Item = Case> {
    MODES.into_iter().flat_map(|mode| OPERATIONS.map(|operation| flow(mode, operation)))
}

#[track_caller]
fn assert_recovers(case: &Case, timeouts: u64) {
    let run = case.run();
    let summary = run.summary();
    assert!(summary.drops > 0, "nothing was lost\n{case}");
    assert_eq!((summary.flows.completed, summary.timeouts, run.flows[0].delivered), (1, timeouts, 409_600), "{case}");
    let waited = summary.fct_us.max.unwrap() - 1000.0 * timeouts as f64;
    assert!((0.0..100.0).contains(&waited), "{waited} us beside the timeouts\n{case}");
}

#[test]
fn one_loss_costs_the_message_a_round_trip_or_one_packet() {
    // The packet after the lost one draws the NAK, and 7 more start in the 2 us until that is back.
    for (mode, resent) in MODES.into_iter().zip([49 + 9, 9, 1]) {
        let summary = flow(mode, "write").loss("h0", "h1", FIFTIETH).summary();
        assert_eq!((summary.drops, summary.retransmitted_packets), (1, resent), "{mode}");
    }
}

#[test]
fn a_gap_is_repaired_without_a_timeout() {
    every_flow().for_each(|case| assert_recovers(&case.loss("h0", "h1", FIFTIETH), 0));
}

#[test]
fn a_lost_last_packet_costs_one_timeout() {
    every_flow().for_each(|case| assert_recovers(&case.loss("h0", "h1", "every = 100, until = '500us'"), 1));
}

#[test]
fn lost_acks_or_a_lost_read_request_cost_one_timeout() {
    every_flow().for_each(|case| assert_recovers(&case.loss("h1", "h0", "every = 1, until = '500us'"), 1));
}

#[test]
fn a_lost_nak_costs_one_timeout() {
    for case in every_flow() {
        assert_recovers(&case.loss("h0", "h1", FIFTIETH).loss("h1", "h0", "every = 1, at = '5us', until = '500us'"), 1);
    }
}

#[test]
fn a_dead_link_fails_the_flow_after_its_retries() {
    for case in every_flow() {
        let summary = case.loss("h0", "h1", "probability = 1.0").set("nic.retries=3").summary();
        assert_eq!((summary.outcome, summary.flows.failed, summary.timeouts), (Outcome::Completed, 1, 4), "{case}");
        assert_eq!(summary.fct_us.max, None);
        assert_near(summary.simulated_us, 4000.0, 0.01);
    }
}

#[test]
fn go_back_0_livelocks_under_a_loss_that_the_others_survive() {
    for (mode, failed) in MODES.into_iter().zip([1, 0, 0]) {
        let summary = flow(mode, "write").loss("h0", "h1", "every = 64").summary();
        assert_eq!((summary.flows.failed, summary.flows.completed), (failed, 1 - failed), "{mode}");
    }
}

#[test]
fn selective_recovery_resends_only_what_random_loss_took() {
    let case = flow("selective", "write").set("traffic.a.size=40MB").loss("h0", "h1", "probability = 0.01");
    let (selective, go_back) = (case.summary(), case.set("nic.recovery=go-back-n").summary());
    assert_near(selective.drops as f64, 0.01 * 40e6 / 4096.0, 0.3);
    assert_near(selective.retransmitted_packets as f64, selective.drops as f64, 0.05);
    assert!(go_back.flows.completed == 1 && go_back.retransmitted_packets > 5 * go_back.drops, "{go_back:?}");
}

#[test]
fn under_go_back_0_the_acks_of_a_long_message_hold_off_the_adaptive_timer() {
    let case = Case::direct().set("nic.model=connectx-5 nic.recovery=go-back-0 links.host.rate=10Gbps");
    let summary = case.pairs("a", "h0", "h1", "size = '200MB'").summary();
    assert_eq!((summary.flows.completed, summary.timeouts, summary.retransmitted_packets), (1, 0, 0));
}
