//! The command, on one testbed. The whole of it is too slow for a test.

use crate::support::Sandbox;

#[test]
fn the_stored_fit_of_the_qdr_pair_predicts_unseen_sizes_better_than_the_catalog() {
    let sandbox = Sandbox::new();
    let validation = sandbox.json("validate ib-qdr-cx-cx3-direct --out result");
    let [catalog, fitted] = [0, 1].map(|at| &validation["cases"][at]);
    assert!(catalog["kind"] == "catalog" && catalog["passed"].is_null());
    assert!(fitted["kind"] == "fitted" && fitted["passed"] == true);
    assert!(fitted["error"].as_f64().unwrap() < catalog["error"].as_f64().unwrap().min(0.015));
    assert!(sandbox.read("result/report.html").contains("<svg"));
    sandbox.refuses("validate ib-qdr-cx-cx4-direct", &["ib-qdr-cx-cx3-direct"]);
}
