//! A case of the HPCC ns-3 simulator, imported and run.

use crate::support::Sandbox;

const CONFIG: &str = include_str!("fixtures/hpcc/config.txt");
const TOPOLOGY: &str = include_str!("fixtures/hpcc/topology.txt");
const IMPORT: &str = "import mix/config.txt --out case.toml";

fn with_case() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mix/config.txt", CONFIG).write("mix/topology.txt", TOPOLOGY);
    sandbox.write("mix/flows.txt", include_str!("fixtures/hpcc/flows.txt"));
    sandbox
}

#[test]
fn an_imported_case_runs_with_that_simulators_frames_and_origin() {
    let sandbox = with_case();
    let counts = sandbox.json(IMPORT);
    assert_eq!(["hosts", "switches", "links", "flows"].map(|key| &counts[key]), [4, 2, 5, 3]);
    let summary = sandbox.json("run case.toml --out out");
    assert_eq!([&summary["flows"]["completed"], &summary["drops"], &summary["data_packet_hops"]], [3, 0, 2001 * 3]);
    assert!(summary["cnps"].as_u64().unwrap() > 0);
    assert_eq!(sandbox.column("out/flows.csv", "start_us"), ["0", "100", "100"]);
    // A 1048 B frame and a 60 B ACK each cross two links at 0.32 ns a byte and one at 0.08, and 4 us of delay.
    assert_eq!(sandbox.column("out/flows.csv", "fct_us")[0], "8.79776");
}

#[test]
fn its_settings_become_ordinary_keys() {
    let sandbox = with_case();
    sandbox.ok(IMPORT);
    let text = sandbox.read("case.toml");
    for line in [
        "duration = \"50ms\"",
        "buffer = \"12MiB\"",
        "rpg_time_reset = \"200us\"",
        "dce_tcp_g = 1016",
        "kmin = \"50KB\"",
        "kmax = \"800KB\"",
        "hash = \"murmur3\"",
        "notify = \"ack\"",
        "path = \"mix/flows.txt\"",
    ] {
        assert!(text.contains(line), "no `{line}` in:\n{text}");
    }
}

#[test]
fn a_broken_case_is_refused_at_its_line_and_writes_nothing() {
    for (file, text, place) in [
        ("config.txt", CONFIG.replace("2.05", "0.05"), "config.txt:4:"),
        ("config.txt", CONFIG.replace("mix/flows", "mix/absent"), "config.txt:2:"),
        ("config.txt", CONFIG.replace("100000000000 800", "400000000000 800"), "config.txt:21:"),
        ("config.txt", CONFIG.replace("RP_TIMER 200", ""), "RP_TIMER is missing"),
        ("topology.txt", TOPOLOGY.replace("5 3 25", "9 3 25"), "topology.txt:7:"),
        ("topology.txt", "9000000000 2 5\n".into(), "topology.txt:1:"),
        ("flows.txt", "1\n0 2 3 100 1000 2.0\n".into(), "flows.txt:2:"),
        ("flows.txt", "9000000000\n".into(), "flows.txt:1:"),
    ] {
        let sandbox = with_case();
        sandbox.write(&format!("mix/{file}"), text).refuses(IMPORT, &[place, "fix: "]);
        assert!(!sandbox.path("case.toml").exists());
    }
}

#[test]
fn an_import_replaces_only_an_earlier_import() {
    let sandbox = with_case();
    sandbox.refuses("import mix/config.txt --out mix/topology.txt", &["is an input"]);
    sandbox.write("mine.toml", "seed = 2").refuses("import mix/config.txt --out mine.toml", &["mine.toml exists"]);
    assert_eq!([sandbox.read("mix/topology.txt"), sandbox.read("mine.toml")], [TOPOLOGY, "seed = 2"]);
    assert_eq!(sandbox.ok(IMPORT), sandbox.ok(IMPORT));
}

#[test]
fn every_controller_its_window_and_a_failed_link_become_keys() {
    let more = "VAR_WIN 1 DCTCP_RATE_AI 615Mb/s FAST_REACT 1 MULTI_RATE 0 SAMPLE_FEEDBACK 0 U_TARGET 0.9 MI_THRESH 5\n";
    let config = CONFIG.replace("HAS_WIN 0", "HAS_WIN 1") + more;
    // 8 us of delay, and 1000 B once over two links of 25 Gb/s and one of 100, at 25 Gb/s.
    let window = "window_size = \"27250B\"";
    for (mode, line) in [(1, "\"scaled\""), (3, "base_rtt = \"8720ns\""), (7, "header = \"56B\""), (8, "\"615Mbps\"")] {
        let sandbox = with_case();
        sandbox.write("mix/config.txt", config.replace("CC_MODE 1", &format!("CC_MODE {mode}"))).ok(IMPORT);
        let text = sandbox.read("case.toml").replace("27.25KB", "27250B").replace("8.72us", "8720ns");
        assert!(text.contains(line) && text.contains(window), "{text}");
        assert_eq!(sandbox.json("run case.toml --out out")["flows"]["completed"], 3);
    }
    let sandbox = with_case();
    sandbox.write("mix/config.txt", format!("{CONFIG}LINK_DOWN 150 3 2")).ok(IMPORT);
    assert_eq!(sandbox.json("run case.toml --out out")["drop_sites"][0]["cause"], "link-down");
    sandbox.write("mix/config.txt", format!("{CONFIG}LINK_DOWN 150 0 3")).refuses(IMPORT, &["no link joins"]);
}
