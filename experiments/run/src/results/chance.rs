//! Runs in which a jump may have changed an outcome that is chance.
//!
//! A fault finds each connection at some instant of its cycle. That decides whether a bystander's times out, which end of
//! one that carries requests finds out first, and whether TCP must wait for its timer. Which lost frames cost a timeout, and
//! how HPCC or NSCC divides a link, turn on such instants too. After a jump that cannot keep them, the outcome is as likely
//! as that of packets, but is another one.

use rdmasim_scenario::Source;
use rdmasim_scenario::keys::EngineKind;
use rdmasim_sim::Outcome;
use rdmasim_sim::link::LossPattern;
use rdmasim_sim::units::Time;

use super::Run;
use crate::model::Model;

impl Run {
    /// Up to when faults or losses decided which connections time out or fail, if a jump before then may have changed that.
    pub(super) fn chance_of_failures(&self) -> Option<Time> {
        let seen = &self.observations;
        let has_lost_phases = |date: &Time| seen.cuts.iter().any(|cut| cut.from < *date && !cut.keeps_phases);
        let last_fault = self.faults().map(|fault| fault.from).max().filter(has_lost_phases);
        let losses = self.world.nodes.iter().flat_map(|node| &node.ports).flat_map(|port| &port.losses);
        let losses = losses.filter(|loss| loss.pattern != LossPattern::Down && loss.from < seen.end);
        let last_loss = losses.map(|loss| loss.until.min(seen.end)).max().filter(has_lost_phases);
        let has_timeouts = || seen.endpoints.iter().any(|totals| totals.timeouts > 0);
        last_fault.filter(|_| self.has_uncertain_victims()).max(last_loss.filter(|_| has_timeouts()))
    }

    /// A listed flow over RDMA that crosses a fault fails or not by how long that lasts. For any other it is chance.
    fn has_uncertain_victims(&self) -> bool {
        let seen = &self.observations;
        let failed = seen.activity.iter().flat_map(|activity| &activity.failed).copied();
        let traffic = &self.resolved.workload.traffic;
        let carries_load = |endpoint: u32| traffic[usize::from(self.world.connection(endpoint).traffic)].load.is_some();
        let mut resenders = (0..).zip(&seen.endpoints).filter(|(_, totals)| totals.retransmitted > 0);
        failed.clone().any(carries_load)
            || resenders.any(|(endpoint, _)| self.world.connection(endpoint).tcp().is_some())
            || self.bystanders_among(failed) > 0
    }

    /// When controllers last divided a link by chance, if there was a jump before that.
    pub(super) fn chance_of_shares(&self) -> Option<Time> {
        let seen = &self.observations;
        seen.erratic_at.filter(|date| seen.cuts.iter().any(|cut| cut.from < *date))
    }

    /// The same scenario with packets up to the last such moment, if there is one and that is cheap.
    pub(super) fn second_try(&self, source: &Source) -> Option<Model> {
        let was_stopped = matches!(self.observations.outcome, Outcome::Interrupted | Outcome::Overwhelmed);
        // A second run would use up its packets sooner, and so end sooner.
        let has_budget = self.resolved.most_packet_time().is_some();
        if was_stopped || has_budget || self.resolved.scenario.engine() != EngineKind::Auto {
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
