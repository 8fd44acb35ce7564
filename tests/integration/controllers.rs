//! The controllers that go by ACKs, the window, and a user's own controller.

use rdmasim::{Acknowledgement, Controller, Limit, Scenario};

use crate::support::{Case, PAYLOAD_SHARE, assert_near, has_finding};

fn incast(operation: &str) -> Case {
    Case::star(5).incast("h1..h4", "h0", &format!("operation = '{operation}'")).set("warmup=1ms duration=3ms")
}

#[test]
fn hpcc_holds_its_target_with_next_to_no_queue_and_pays_for_its_telemetry() {
    for operation in ["write", "read"] {
        let summary = incast(operation).set("congestion.algorithm=hpcc").summary();
        assert_near(summary.worst_port.utilization, 0.95, 0.04);
        assert_near(summary.goodput_gbps, 100.0 * summary.worst_port.utilization * 4096.0 / (4178.0 + 42.0), 0.003);
        assert!(summary.worst_port.peak_queue_bytes < 40_000, "{operation}");
    }
}

#[test]
fn dctcp_keeps_the_queue_near_its_threshold() {
    for operation in ["write", "read"] {
        let summary = incast(operation).set("congestion.algorithm=dctcp ecn.kmin=80KB ecn.kmax=80KB").summary();
        assert_near(summary.goodput_gbps, 100.0 * PAYLOAD_SHARE, 0.02);
        assert!((80_000..130_000).contains(&summary.worst_port.peak_queue_bytes), "{operation}");
    }
}

#[test]
fn timely_drains_the_queue_with_no_marks() {
    let [without, with] =
        ["none", "timely"].map(|it| incast("write").set(&format!("congestion.algorithm={it}")).summary());
    assert!(with.worst_port.peak_queue_bytes < without.worst_port.peak_queue_bytes / 4);
    assert_eq!(with.ecn_marks, 0);
}

#[test]
fn a_window_sends_its_size_in_each_round_trip() {
    for operation in ["write", "read"] {
        let case = Case::direct().pairs("a", "h0", "h1", &format!("operation = '{operation}'"));
        let case = case.set("links.host.delay=10us nic.ack_every=1 warmup=1ms duration=5ms congestion.window=fixed");
        // The round trip is two delays, a full packet and an ACK.
        let rtt_ns = 20_000.0 + (4178.0 + 86.0) * 0.08;
        assert_near(case.set("congestion.window_size=40960B").goodputs()[0], 40_960.0 * 8.0 / rtt_ns, 0.01);
        assert_near(case.set("nic.ack_every=4").goodputs()[0], 100.0 * PAYLOAD_SHARE, 0.01);
    }
}

#[test]
fn no_loss_leaves_a_window_shut() {
    for algorithm in ["dcqcn congestion.window=scaled", "dctcp", "timely", "hpcc"] {
        for recovery in ["go-back-n", "selective"] {
            let sizes = |operation| format!("size = '600KB', message = '30KB', depth = 8, operation = '{operation}'");
            let case = Case::star(3).pairs("a", "h1", "h0", &sizes("write")).pairs("b", "h2", "h0", &sizes("read"));
            let case = case.with("fault", "kind = 'loss', between = ['h0', 's0'], probability = 0.03");
            let case = case.set(&format!("nic.recovery={recovery} congestion.algorithm={algorithm}"));
            assert_eq!(case.summary().flows.completed, 2, "{case}");
        }
    }
}

#[test]
fn another_controllers_keys_are_named() {
    for settings in
        ["congestion.timely.beta=0.5", "congestion.window_size=1MB", "transport=tcp congestion.window=fixed"]
    {
        let summary = incast("write").set(settings).set("warmup=0us duration=1us").summary();
        assert!(has_finding(&summary, "setting-not-applicable"), "{settings}");
    }
}

/// Halves its rate at its first ACK.
struct Halver(f64, bool);

impl Controller for Halver {
    fn on_ack(&mut self, ack: &Acknowledgement) {
        assert!(ack.bytes > 0 && (2.0..4.0).contains(&ack.rtt_us));
        self.1 = true;
    }

    fn limit(&self) -> Limit {
        let mut limit = Limit::default();
        limit.rate_gbps = self.1.then_some(self.0 / 2.0);
        limit
    }
}

#[test]
fn a_users_controller_sets_the_rate() {
    let mut scenario = Scenario::from_toml(&Case::direct().pairs("a", "h0", "h1", "").to_string()).unwrap();
    scenario.set("warmup", "100us").unwrap().set("duration", "1ms").unwrap();
    let refusal = scenario.set("congestion.algorithm", "custom").unwrap().run().err().unwrap();
    assert!(refusal.to_string().contains("Rust program"));
    let run = scenario.control_with(|connection| Halver(connection.line_rate_gbps, false)).unwrap().run().unwrap();
    assert_near(run.summary().goodput_gbps, 50.0 * PAYLOAD_SHARE, 0.002);
}
