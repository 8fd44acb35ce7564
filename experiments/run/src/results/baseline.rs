//! The same run without its faults, which their harm is measured against.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rdmasim_input::Result;
use rdmasim_scenario::Source;
use rdmasim_sim::probes::{Activity, ActivityStep, HostActivity};
use rdmasim_sim::skip::Skipping;
use rdmasim_sim::units::{Span, Time};
use rdmasim_sim::{Control, Outcome, Progress, Setup};
use rdmasim_workload::Flow;

use super::Run;
use super::harm::{Baseline, Ending, Harm};
use crate::model::Model;

/// A stalled fabric is cheap to simulate and a sound one is not, so the baseline stops at this many times the payload
/// of the run. It is therefore whole unless the faults cost a fifth of all payload.
const MOST_PAYLOAD: f64 = 1.25;
/// But it goes on for this long after the first fault and after the last traffic starts, so that its rates settle.
const SETTLING: Span = Span::from_micros(10_000);

impl Run {
    /// `source` is what this run was built from.
    pub(super) fn measure_harm(&mut self, source: Source, control: &Control) {
        let Some(activity) = self.observations.activity.as_ref() else { return };
        if self.faults().next().is_none()
            || matches!(self.observations.outcome, Outcome::Interrupted | Outcome::Overwhelmed)
        {
            return;
        }
        let end = activity.steps.last().map_or(self.observations.end, |step| step.until);
        // With its dead links back a scenario has more connections, which can take it past a limit. The verdict says so.
        let simulated = || Some(self.baseline(self.setup_without_faults(source, end).ok()?, control));
        let Some(baseline) = self.steady_baseline(activity, end).or_else(simulated) else { return };
        if control.stop.load(Ordering::Relaxed) {
            self.observations.outcome = Outcome::Interrupted;
            return;
        }
        let packet = self.world.connection_profiles.iter().map(|profile| profile.reliability.mtu).max().unwrap_or(1);
        self.harm = Some(Harm::of(&self.world, activity, self.observations.end, &baseline, packet));
    }

    /// Streams that were steady up to the first fault would have stayed so, which needs no second run.
    fn steady_baseline(&self, activity: &Activity, end: Time) -> Option<Baseline> {
        let steady = activity.steady.as_ref()?;
        let workload = &self.resolved.workload;
        let is_stream = |flow: &Flow| flow.demand.bytes.is_none() && flow.demand.start < steady.from;
        let are_listed = workload.traffic.iter().all(|plan| plan.generated.is_none() && plan.load.is_none());
        let cut = self.observations.cuts.iter().find(|cut| cut.from == steady.from)?;
        if !are_listed
            || !workload.flows.iter().all(is_stream)
            || steady.until + cut.window < self.world.faults.changes[0]
        {
            return None;
        }
        let like = |step: &ActivityStep| {
            let share = ((step.until - step.from).0 as f64 / cut.length.0 as f64) as f32;
            let scaled = |hosts: &[HostActivity]| {
                hosts.iter().map(|host| HostActivity { moved: host.moved * share, ..*host }).collect()
            };
            ActivityStep {
                hosts: scaled(&steady.hosts),
                among_sound: scaled(&steady.among_sound),
                from: step.from,
                until: step.until,
            }
        };
        Some(Baseline {
            steps: activity.steps.iter().map(like).collect(),
            failed: Vec::new(),
            ending: Ending::Whole,
            end,
            drifts_apart: false,
        })
    }

    fn setup_without_faults(&self, mut source: Source, end: Time) -> Result<Setup> {
        source.set("fault=")?;
        let mut model = Model::build(&source)?;
        model.skips_however_small = !self.observations.cuts.is_empty();
        let mut setup = model.into_setup().1;
        setup.limits.duration = Some(end);
        setup.limits.follow_for = Span::ZERO;
        setup.limits.most_packet_time = None;
        setup.world.tap = None;
        setup.limits.skipping = self.skipping_of_baseline(setup.limits.skipping);
        // So that its hosts are read at the same instants.
        setup.world.faults.changes.clone_from(&self.world.faults.changes);
        setup.world.faults.jammed_hosts.clone_from(&self.world.faults.jammed_hosts);
        Ok(setup)
    }

    /// Both runs must average random arrivals over the same stretches, or chance would pass for harm.
    fn skipping_of_baseline(&self, own: Option<Skipping>) -> Option<Skipping> {
        let cuts = &self.observations.cuts;
        let own = own.filter(|own| own.loads.is_empty() || !cuts.is_empty())?;
        Some(Skipping { replay: (!own.loads.is_empty()).then(|| cuts.clone()), ..own })
    }

    /// When the load has last changed, as far as that is known beforehand.
    fn last_change(&self) -> Time {
        let workload = &self.resolved.workload;
        let fixed_flows =
            workload.flows.iter().filter(|flow| !workload.is_sampled(flow) && !workload.is_generated(flow));
        let tables = self.resolved.scenario.traffic.iter().flatten().filter(|keys| keys.enabled().0);
        let of_tables = tables.flat_map(|keys| [Some(keys.start()), keys.until]).flatten().map(|time| Time(time.0));
        let first_fault = self.world.faults.changes[0];
        let changes = fixed_flows.map(|flow| flow.demand.start).chain(of_tables);
        changes.filter(|time| *time < self.observations.end).fold(first_fault, Time::max)
    }

    fn baseline(&self, setup: Setup, control: &Control) -> Baseline {
        let delivered_bytes = self.delivered_bytes();
        let settled = self.last_change() + SETTLING;
        // Streams alone are soon steady, and then cost nothing to follow to the end.
        let is_costly = !setup
            .limits
            .skipping
            .as_ref()
            .is_some_and(|own| own.loads.is_empty() && !self.observations.cuts.is_empty());
        let stop = AtomicBool::new(false);
        let stopped_at = OnceLock::new();
        let on_progress = |at: Progress| {
            let has_enough =
                at.now >= settled && is_costly && at.delivered_bytes as f64 > MOST_PAYLOAD * delivered_bytes as f64;
            if has_enough || control.stop.load(Ordering::Relaxed) {
                stopped_at.get_or_init(|| at.now);
                stop.store(true, Ordering::Relaxed);
            }
            (control.on_progress)(Progress::at(self.observations.end, delivered_bytes));
        };
        let own_control = Control { threads: control.threads, stop: &stop, on_progress: &on_progress };
        let (mut world, mut seen) = rdmasim_sim::simulate(setup, &own_control);
        seen.list_arrivals(&mut world);
        let Activity { mut steps, failed, .. } = seen.activity.unwrap_or_default();
        let ending = match (stopped_at.get(), seen.outcome) {
            (Some(_), _) => {
                // A step that the stop cut short cannot be set beside the run's whole one.
                let own_steps = self.observations.activity.iter().flat_map(|activity| &activity.steps);
                let whole = steps.iter().zip(own_steps).take_while(|(ours, own)| ours.until == own.until).count();
                steps.truncate(whole);
                Ending::Stopped
            }
            (None, Outcome::Deadlock(_)) => Ending::Deadlocked,
            (None, _) => Ending::Whole,
        };
        let hosts_of = |endpoint: u32| &world.endpoints[endpoint as usize];
        let failed = failed.into_iter().map(hosts_of).map(|end| [end.host, end.peer_host]).collect();
        let mut loads = self.resolved.workload.traffic.iter().filter_map(|plan| plan.load.as_ref());
        let drifts_apart = loads.any(|load| load.places.is_some());
        Baseline { steps, failed, ending, end: stopped_at.get().copied().unwrap_or(seen.end), drifts_apart }
    }
}
