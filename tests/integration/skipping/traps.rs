//! What looks steady in a short window, and is not.

use super::{agree, both, slow_star};

#[test]
fn a_queue_that_fills_slowly() {
    // Together the two are 0.1% over the link, which fills 1.25 MB in a second.
    let case = slow_star(3).set("switch.buffer=2MB duration=1500ms").incast("h1..h2", "h0", "max_rate = '4906.8Mbps'");
    let [found, truth] = agree(&case, 0.0);
    assert!(truth.pause_frames > 0 && found.pause_frames > 0);
    let [peak, true_peak] = [found, truth].map(|summary| summary.worst_port.peak_queue_bytes as f64);
    assert!((peak / true_peak - 1.0).abs() < 0.02, "{peak} for {true_peak}");
}

#[test]
fn a_backlog_that_arithmetic_does_not_foresee() {
    let case = slow_star(3)
        .with("traffic", "pattern = 'poisson', from = 'h1..h2', to = 'h0', size = '16KB', load = '1.05Gbps'")
        .with("fault", "kind = 'slow-receiver', host = 'h0', rate = '2Gbps'");
    let [found, truth] = both(&case).map(|run| run.summary());
    assert!(found.method.skipped.is_empty());
    assert_eq!(found.fct_us, truth.fct_us);
}

#[test]
fn a_controller_that_is_still_recovering() {
    let case = slow_star(3)
        .set("links.host.rate=100Gbps duration=600ms nic.model=connectx-6 congestion.algorithm=dcqcn")
        .pairs("stays", "h1", "h0", "")
        .pairs("leaves", "h2", "h0", "size = '20MB'");
    let [found, truth] = both(&case);
    assert!(found.summary().method.packet_share < 0.3);
    let [found, truth] = [found, truth].map(|run| run.timeline().swap_remove(0).samples);
    assert!(truth[6].gbps < 0.85 * truth[truth.len() - 2].gbps, "it takes a while to recover");
    for (found, truth) in found.iter().zip(&truth).skip(4) {
        assert!((found.gbps / truth.gbps - 1.0).abs() < 0.03, "{} for {} at {:?}", found.gbps, truth.gbps, truth.start);
    }
}

#[test]
fn a_storm_with_breaks() {
    let case = slow_star(3)
        .set("pfc.watchdog.enabled=true duration=2s switch.buffer=1MB")
        .pairs("jammed", "h1", "h0", "max_rate = '4Gbps'")
        .pairs("victim", "h1", "h2", "max_rate = '1Gbps'");
    for (period, least_skipped) in [("2ms", 0.5), ("700ms", 0.0)] {
        let keys = format!("kind = 'pause-storm', host = 'h0', at = '100ms', duty = '80%', period = '{period}'");
        let [found, _] = agree(&case.with("fault", &keys), least_skipped);
        assert_eq!(found.watchdog_trips == 0, period == "2ms");
    }
}

#[test]
fn losses_that_are_rarer_than_a_window() {
    let stream = slow_star(2).set("duration=2s").pairs("a", "h0", "h1", "max_rate = '4Gbps'");
    let [found, truth] = agree(&stream.loss("h0", "s0", "every = 30000"), 0.8);
    assert_eq!((found.drops, truth.drops), (8, 8));

    // 244,000 frames at 1 in 25,000 lose 9.8 on average, and ten seeds lose 98 with a deviation of 10.
    let lost = |seed| {
        let summary = stream.loss("h0", "s0", "probability = 4e-5").set(&format!("seed={seed} engine=fast")).summary();
        assert!(summary.method.packet_share < 0.2 && summary.retransmitted_packets >= summary.drops);
        summary.drops
    };
    let in_all: u64 = (1..=10).map(lost).sum();
    assert!((68..=128).contains(&in_all), "{in_all}");
}

#[test]
fn a_window_that_grows_for_a_minute_on_a_long_link() {
    let case = slow_star(2)
        .set("transport=iwarp congestion.algorithm= links.host.rate=1Gbps links.host.delay=10ms duration=60s")
        .set("nic.mtu=1500 pfc.enabled=false tcp.window=256MB")
        .pairs("a", "h0", "h1", "")
        .loss("h0", "s0", "every = 2000, at = '1s', until = '1100ms'");
    let [found, truth] = both(&case);
    let series = truth.timeline().swap_remove(0).samples;
    assert!(series[series.len() - 2].gbps > 1.3 * series[series.len() / 8].gbps, "it is still growing");
    assert!(super::Difference::of(&found.summary(), &truth.summary()).is_as_stated());
}

/// Its sender cannot tell it from one that waits for a delayed ACK.
#[test]
fn a_lone_segment_that_was_lost_times_out_on_its_date() {
    let calls = |name: &str, client: &str| {
        format!(
            "name = '{name}', pattern = 'rpc', clients = '{client}', targets = 'h0', request = '256B', response = '256B', depth = 1"
        )
    };
    let case = slow_star(3)
        .set("transport=tcp congestion.algorithm= duration=700ms")
        .with("traffic", &calls("cut", "h1"))
        .with("traffic", &calls("sound", "h2"))
        .loss("h1", "s0", "probability = 1, at = '100ms', until = '101ms'");
    let [found, truth] = agree(&case, 0.3);
    assert!(truth.timeouts > 0 && found.timeouts == truth.timeouts);
}

/// A receiver answers at once after a silence, and otherwise only after 40 ms. Either may be what ends an outage.
#[test]
fn tcp_comes_back_after_an_outage_on_its_date() {
    for at in [100_000, 100_004, 100_009] {
        let case = slow_star(4)
            .set("transport=tcp congestion.algorithm= duration=700ms")
            .pairs("a", "h0", "h1", "max_rate = '2Gbps'")
            .pairs("b", "h2", "h3", "max_rate = '3Gbps'")
            .loss("h0", "s0", &format!("probability = 1, at = '{at}us', until = '110ms'"))
            .loss("h3", "s0", &format!("probability = 1, at = '{at}us', until = '110ms'"));
        let [found, truth] = agree(&case, 0.3);
        assert!(truth.timeouts > 0 && found.timeouts == truth.timeouts, "at {at} us");
        assert!(super::Difference::of(&found, &truth).longest_hit < 0.03, "at {at} us");
    }
}

/// One loss in sixteen is of a block's last packet, and costs a whole timeout.
#[test]
fn timeouts_that_are_rarer_than_losses() {
    let keys =
        "pattern = 'storage', protocol = 'nvme-of', clients = 'h1', targets = 'h0', block_size = '64KiB', depth = 1";
    for seed in 1..=3 {
        let case = slow_star(2)
            .set(&format!("duration=20s nic.ack_timeout=268ms seed={seed}"))
            .with("traffic", keys)
            .loss("h0", "s0", "probability = 5e-5");
        let [_, truth] = agree(&case, 0.0);
        assert!(truth.timeouts >= 5 && truth.drops > 5 * truth.timeouts, "{} of {}", truth.timeouts, truth.drops);
    }
}

/// `fast` makes no second run, so these are the jumps' own losses.
#[test]
fn a_loss_after_a_jump_falls_on_any_packet_of_a_message() {
    for operation in ["write", "read"] {
        let summary = slow_star(2)
            .set("engine=fast duration=60s nic.ack_timeout=10ms links.host.delay=10us")
            .pairs("a", "h0", "h1", &format!("operation = '{operation}', message = '16KiB', depth = 1"))
            .loss("s0", "h1", "probability = 5e-5")
            .summary();
        // Only the loss of the last of its four packets costs a timeout.
        let share = summary.timeouts as f64 / summary.drops as f64;
        assert!(
            summary.method.packet_share < 0.5 && summary.drops > 150,
            "{operation}: {:?}",
            summary.method.packet_share
        );
        assert!((0.17..0.33).contains(&share), "{operation}: {} of {}", summary.timeouts, summary.drops);
    }
}

#[test]
fn go_back_0_shows_no_goodput_until_a_message_ends() {
    let case = slow_star(2).set("nic.recovery=go-back-0").pairs("a", "h0", "h1", "message = '100MB'");
    let [_, truth] = agree(&case, 0.0);
    assert!(truth.goodput_gbps > 9.0);
}

/// With this seed, one flow of `a` is cut once just after the first window opens, and takes 25 ms to come back. The swings
/// of two others, which share a link, hide its rise in their traffic's goodput.
#[test]
fn a_flow_that_was_cut_once_is_not_held_at_its_lower_rate() {
    let scenario = "duration = '300ms'
        seed = 3
        topology = { kind = 'leaf-spine', leaves = 8, spines = 8, hosts_per_leaf = 4 }
        links.host.rate = '25Gbps'
        nic = { model = 'connectx-4-lx', mtu = 2200 }
        switch.model = 'trident-3'
        traffic = [
            { name = 'a', pattern = 'pairs', from = 'h0..h3', to = 'h4..h7' },
            { name = 'b', pattern = 'pairs', from = 'h8..h19', to = 'h20..h31', max_rate = '15Gbps' },
            { name = 'c', pattern = 'pairs', from = 'h20..h23', to = 'h8..h11', max_rate = '4Gbps' },
            { name = 'd', pattern = 'pairs', from = 'h24', to = 'h0' },
        ]";
    let summary = super::draw::run(scenario, "auto", 1).summary();
    assert!(summary.method.packet_share < 0.3, "{}", summary.method.packet_share);
    // Three links' worth of 2,048 B in every 2,130.
    crate::support::assert_near(summary.traffic["a"].goodput_gbps, 3.0 * 25.0 * 2048.0 / 2130.0, 0.015);
}
