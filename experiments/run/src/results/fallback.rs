//! What falling back to TCP cost SMB, against the same run with RDMA between all hosts.
//!
//! The requests that kept RDMA are no yardstick. They go to other hosts, and have another mix of reads and writes.

use std::sync::atomic::Ordering;

use rdmasim_input::Result;
use rdmasim_input::quantity::TIME;
use rdmasim_scenario::Source;
use rdmasim_sim::{Control, Outcome, Progress};
use rdmasim_workload::TrafficId;

use super::Run;
use crate::model::Model;

impl Run {
    /// Runs `source` again with RDMA, and adds what that gave to each `fallback-cost` finding.
    pub(super) fn measure_fallback(&mut self, source: Source, control: &Control) {
        if self.observations.outcome == Outcome::Interrupted {
            return;
        }
        // Without the comparison the finding still gives the cost in cores.
        let Ok(with_rdma) = self.with_rdma(source, control) else { return };
        if control.stop.load(Ordering::Relaxed) {
            self.observations.outcome = Outcome::Interrupted;
            return;
        }
        for traffic in 0..self.accounts.len() {
            let ours = self.request_times(traffic);
            let theirs = with_rdma.request_times(traffic);
            let findings = &mut self.accounts[traffic].findings;
            if let Some(finding) = findings.iter_mut().find(|finding| finding.code == "fallback-cost") {
                finding.message += &format!(" Its requests took {ours}. With RDMA on every host they take {theirs}.");
            }
        }
    }

    fn with_rdma(&self, mut source: Source, control: &Control) -> Result<Run> {
        source.set("nic.rdma=auto")?;
        for entry in self.resolved.scenario.r#override.iter().flatten() {
            if let (Some(name), Some(_)) = (&entry.name, entry.nic.as_ref().and_then(|nic| nic.rdma)) {
                source.set(&format!("override.{}.nic.rdma=auto", name.0))?;
            }
        }
        if self.resolved.fabric.layers.transports.any(|transport| !transport.traits().routable) {
            source.set("topology.routed=false")?;
        }
        let (resolved, mut setup) = Model::build(&source)?.into_setup();
        setup.world.tap = None;
        let delivered_bytes = self.delivered_bytes();
        let stand_still = |_| (control.on_progress)(Progress::at(self.observations.end, delivered_bytes));
        let (world, observations) = rdmasim_sim::simulate(setup, &Control { on_progress: &stand_still, ..*control });
        Ok(Run::new(resolved, world, observations, Vec::new()))
    }

    fn request_times(&self, traffic: usize) -> String {
        let times = self.portion(TrafficId(traffic as u16)).times_us(|_| true);
        let [median, p99] = [times.p50, times.p99]
            .map(|micros| micros.map_or("an unknown time".into(), |micros| TIME.round(micros * 1e6)));
        format!("{median} at the median and {p99} at p99")
    }
}
