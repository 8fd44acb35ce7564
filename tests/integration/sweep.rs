//! Sweeps: their order, their store, shards, bad points, and jobs that run elsewhere.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{INCAST, Sandbox};

const GRID: &str = "sweep s.toml --vary traffic.burst.size=50KB,100KB --vary pfc.priorities=[3],[3,4] --seeds 2";

fn with(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", scenario);
    sandbox
}

fn stored(sandbox: &Sandbox, folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(sandbox.path(folder).join("store")).into_iter().flatten().map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|end| end == "json")).collect()
}

#[track_caller]
fn assert_same_files(sandbox: &Sandbox, one: &str, other: &str) {
    for name in ["sweep.json", "sweep.csv", "report.html"] {
        assert!(sandbox.read(&format!("{one}/{name}")) == sandbox.read(&format!("{other}/{name}")), "{name} differs");
    }
}

#[test]
fn runs_come_in_grid_order_and_equal_single_runs() {
    let sandbox = with(INCAST);
    let found = sandbox.json(&format!("{GRID} --out a"));
    assert_eq!(sandbox.column("a/sweep.csv", "seed"), ["1", "2"].repeat(4));
    assert_eq!(sandbox.column("a/sweep.csv", "pfc.priorities"), ["[3]", "[3]", "[3,4]", "[3,4]"].repeat(2));
    let alone = sandbox.json("run s.toml --set traffic.burst.size=100KB --set pfc.priorities=[3,4] --seed 2");
    assert_eq!(found["runs"][7]["summary"], alone);
    assert_eq!(sandbox.column("a/sweep.csv", "fct_us.p99")[7], alone["fct_us"]["p99"].to_string());
    assert_eq!(sandbox.read("a/report.html").matches("<svg").count(), 4);
    assert!(sandbox.read("a/report.html").contains("roce-100-cx5-direct"), "the nearest hardware check");
}

#[test]
fn uplinks_are_metrics_with_the_same_columns_whether_used_or_not() {
    let sandbox = with(include_str!("fixtures/every_key/base.toml"));
    let required = "--set require=[{metric='uplinks.evenness',min=0.1}]";
    let sweep = format!("sweep s.toml --set topology={{kind='fat-tree',k=4}} {required} --metric uplinks.evenness");
    sandbox.ok(&format!("{sweep} --vary traffic.a.from=h15 --out far"));
    // Two hosts on one leaf use no uplink.
    sandbox.command(&format!("{sweep} --vary traffic.a.from=h1 --out near")).output().unwrap();
    let header = |folder: &str| sandbox.read(&format!("{folder}/sweep.csv")).lines().next().unwrap().to_owned();
    assert_eq!(header("far"), header("near"));
    let cells = |name| ["far", "near"].map(|folder| sandbox.column(&format!("{folder}/sweep.csv"), name).remove(0));
    assert_eq!(cells("met"), ["true", "false"]);
    // One flow takes one of two uplinks, and its ACKs likewise.
    assert_eq!(cells("uplinks.evenness"), ["0.5", ""]);
}

#[test]
fn a_saved_scenario_with_another_part_equals_its_single_run() {
    let sandbox = with(INCAST);
    sandbox.ok("run s.toml --set switch.model=tomahawk-3 --set nic.model=connectx-6 --out saved");
    let found = sandbox.json("sweep saved --vary switch.model=spectrum-2 --vary nic.model=connectx-7");
    let alone = sandbox.json("run saved --set switch.model=spectrum-2 --set nic.model=connectx-7");
    assert_eq!(found["runs"][0]["summary"], alone);
}

#[test]
fn a_killed_sweep_resumes_to_the_same_bytes_and_repeats_nothing() {
    let sandbox = with(INCAST);
    let sweep = "sweep s.toml --vary traffic.burst.size=50KB,20MB --seeds 4 --quiet";
    let mut child = sandbox.command(&format!("{sweep} --threads 1 --out killed")).spawn().unwrap();
    while stored(&sandbox, "killed").is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let kept = stored(&sandbox, "killed");
    assert!((1..8).contains(&kept.len()), "{} runs had ended", kept.len());
    let written = || kept.iter().map(|path| path.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>();
    let before = written();
    sandbox.ok(&format!("{sweep} --out killed"));
    sandbox.ok(&format!("{sweep} --threads 3 --out whole"));
    assert_same_files(&sandbox, "killed", "whole");
    assert_eq!(written(), before);
}

#[test]
fn shards_merge_from_one_folder_or_several_and_damage_is_repaired() {
    let sandbox = with(INCAST);
    for (shard, out) in [(1, "a"), (2, "a"), (3, "b")] {
        sandbox.ok(&format!("{GRID} --shard {shard}/3 --out {out}"));
    }
    assert_eq!(["a", "b"].map(|folder| stored(&sandbox, folder).len()), [6, 2]);
    assert_eq!(sandbox.ok(&format!("{GRID} --out a --merge b --list-jobs")), "");
    fs::write(&stored(&sandbox, "a")[0], "{").unwrap();
    sandbox.ok(&format!("{GRID} --out a"));
    sandbox.ok(&format!("{GRID} --out whole"));
    assert_same_files(&sandbox, "a", "whole");
}

#[test]
fn a_bad_point_is_reported_and_the_rest_go_on() {
    let [answer, error] = with(INCAST).exits(2, "sweep s.toml --vary traffic.burst.size=lots,50KB --json");
    let runs = &serde_json::from_str::<Value>(&answer).unwrap()["runs"];
    assert!(error.contains("--vary traffic.burst.size=lots") && runs[0]["error"].is_string(), "{error}");
    assert_eq!((&runs[0]["summary"], &runs[1]["summary"]["outcome"]), (&Value::Null, &"completed".into()));
}

#[test]
fn a_bad_sweep_is_refused_before_it_makes_a_folder() {
    let sandbox = with(INCAST);
    sandbox.refuses("sweep s.toml --vary nic.retries=1,2,3 --seeds 10000", &["30,000 runs", "20,000"]);
    sandbox.refuses("sweep s.toml --vary traffic.burst.sise=1MB,2MB", &["--vary", "`size`"]);
    sandbox.refuses("sweep s.toml --metric fct_us.p98", &["--metric", "did you mean"]);
    sandbox.refuses("sweep s.toml --shard 0/2", &["from 1 to N"]);
    sandbox.refuses("sweep", &["SCENARIO"]);
    assert!(!sandbox.path("results").exists());
    sandbox.write("mine/sweep.json", "[]").refuses("sweep s.toml --out mine", &["not from an earlier result"]);
}

#[test]
fn jobs_carry_their_files_and_come_back_to_the_same_store() {
    let (home, worker) = (with(INCAST), Sandbox::new());
    let part = home.ok("catalog connectx-6");
    let sweep = "sweep s.toml --set nic.model=parts/mine.toml --seeds 2";
    let jobs = home.write("parts/mine.toml", &part).ok(&format!("{sweep} --out far --list-jobs"));
    let results: String = jobs.lines().map(|job| worker.write("job", job).ok("sweep --run-job job")).collect();
    assert_eq!(home.write("results.txt", &results).json("sweep --accept results.txt --out far")["accepted"], 2);
    assert_eq!(home.ok(&format!("{sweep} --out far --list-jobs")), "");
    for out in ["far", "near"] {
        home.ok(&format!("{sweep} --out {out}"));
    }
    assert_same_files(&home, "far", "near");

    let (job, older) = (jobs.lines().next().unwrap(), |text: &str| text.replace(env!("CARGO_PKG_VERSION"), "0.0.9"));
    worker.write("job", older(job)).refuses("sweep --run-job job", &["rdmasim 0.0.9"]);
    let rebuilt = job.replacen(concat!(env!("CARGO_PKG_VERSION"), "+"), concat!(env!("CARGO_PKG_VERSION"), "+0"), 1);
    worker.write("job", rebuilt).refuses("sweep --run-job job", &[home.ok("--version").trim(), "same build"]);
    worker.write("job", job.replace("200KB", "300KB")).refuses("sweep --run-job job", &["its hash"]);
    home.write("results.txt", older(&results)).refuses("sweep --accept results.txt --out far", &["rdmasim 0.0.9"]);
    home.write("parts/mine.toml", part + "# changed\n");
    assert_eq!(home.ok(&format!("{sweep} --out far --list-jobs")).lines().count(), 2);
}
