//! Runs in which a jump may have changed an outcome that is chance.
//!
//! A fault finds each connection at some instant of its cycle. That decides whether a bystander's times out, and which end
//! of one that carries requests finds out first. How HPCC or NSCC divides a link turns on such instants too. After a jump
//! that cannot keep them, the outcome is as likely as that of packets, but is another one.

use rdmasim_scenario::Source;
use rdmasim_scenario::keys::EngineKind;
use rdmasim_sim::Outcome;
use rdmasim_sim::units::Time;

use super::Run;
use crate::model::Model;

impl Run {
    /// When the last fault began, if a jump before that may have changed which connections failed.
    pub(super) fn chance_of_failures(&self) -> Option<Time> {
        let seen = &self.observations;
        let last = self.faults().map(|fault| fault.from).max()?;
        let lost_phases = seen.cuts.iter().any(|cut| cut.from < last && !cut.keeps_phases);
        let failed = &seen.activity.as_ref().filter(|_| lost_phases)?.failed;
        let traffic = &self.resolved.workload.traffic;
        let carries_load =
            |endpoint: &u32| traffic[usize::from(self.world.connection(*endpoint).traffic)].load.is_some();
        (failed.iter().any(carries_load) || self.bystanders_among(failed.iter().copied()) > 0).then_some(last)
    }

    /// When controllers last divided a link by chance, if there was a jump before that.
    pub(super) fn chance_of_shares(&self) -> Option<Time> {
        let seen = &self.observations;
        seen.erratic_at.filter(|date| seen.cuts.iter().any(|cut| cut.from < *date))
    }

    /// The same scenario with packets up to the last such moment, if there is one and that is cheap.
    pub(super) fn second_try(&self, source: &Source) -> Option<Model> {
        let was_stopped = matches!(self.observations.outcome, Outcome::Interrupted | Outcome::Overwhelmed);
        if was_stopped || self.resolved.scenario.engine() != EngineKind::Auto {
            return None;
        }
        let until = self.chance_of_failures().max(self.chance_of_shares())?;
        let later_cuts = self.observations.cuts.iter().filter(|cut| cut.from >= until);
        let skipped: u64 = later_cuts.map(|cut| cut.length.0).sum();
        let mut model = Model::with_traffic(source).ok()?;
        model.packets_until = until;
        model.affords_second_run(1.0 - skipped as f64 / self.observations.end.0 as f64).then_some(model)
    }
}
