//! Whether a run is a fluid. It follows from the scenario alone, and from the run's own audit.

use rdmasim_input::finding::{Finding, Severity};
use rdmasim_scenario::keys::EngineKind;
use rdmasim_sim::units::Span;
use rdmasim_sim::{Control, Progress};
use rdmasim_workload::FluidRun;

use super::Model;
use super::estimate::Work;

/// `auto` runs packets if they would cross fewer links than this in all, which takes about ten seconds.
const HOPS_WORTH_A_FLUID: f64 = 1e8;
/// If its audit fails, it runs packets after all, unless they would cross more links than this: half an hour's worth.
const MOST_HOPS_AFTER_ALL: f64 = 3e10;
/// The usual step is short beside the time that a queue takes to reach DCQCN's marks.
const STEPS: [Span; 3] = [Span::from_micros(10), Span::from_micros(20), Span::from_micros(40)];
/// A step stretches buffers as small as InfiniBand's, so a failed audit may call for these.
const SHORT_STEPS: [Span; 2] = [Span::from_micros(4), Span::from_micros(2)];
/// A shorter step is not tried if the flows would then take more steps than this in all: about ten minutes' worth.
const MOST_FLOW_STEPS_AFTER_ALL: f64 = 6e9;
/// A longer step is taken if the flows would take more steps than this in all, which takes about half a minute.
const MOST_FLOW_STEPS: f64 = 3e8;
/// What `check` finds of these is a reason to count packets.
const ONLY_PACKETS_TELL: [&str; 4] = ["deadlock-cycle", "headroom-short", "context-cache", "credit-short"];

impl Model {
    /// Why a job on GPUs runs in packets, as a clause. `None` if it is a fluid.
    pub(super) fn reason_against_fluid(&self, work: &Work) -> Option<&'static str> {
        let resolved = &self.resolved;
        let engine = resolved.scenario.engine();
        let mut findings = resolved.findings.iter();
        let mut metrics =
            resolved.scenario.require.iter().flatten().filter_map(|requirement| requirement.metric.as_ref());
        if engine == EngineKind::Packets {
            Some("the scenario asks for that")
        } else if engine == EngineKind::Auto && work.hops < HOPS_WORTH_A_FLUID {
            Some("the run is small")
        } else if self.world.tap.is_some() {
            Some("a capture records them")
        } else if resolved.warmup().0 > 0 || resolved.most_packet_time().is_some() {
            Some("it has a `warmup` or a `most_packet_time`")
        } else if findings
            .any(|finding| finding.severity == Severity::Error || ONLY_PACKETS_TELL.contains(&finding.code.as_str()))
        {
            Some("`check` finds something whose cost only packets can tell")
        } else if metrics.any(|metric| crate::results::is_uncounted(&metric.0)) {
            Some("a requirement is on something that only packets count")
        } else if engine == EngineKind::Auto && resolved.workload.has_flows_from_a_jobs_nic() {
            Some("other flows leave the job's NICs, which a fluid (engine = \"fast\") can miss by a sixth")
        } else {
            resolved.workload.obstacle_to_fluid(&self.world)
        }
    }

    pub fn is_fluid(&self) -> bool {
        self.work_of_fluid().is_some()
    }

    /// `None` if the run is for packets.
    fn work_of_fluid(&self) -> Option<Work> {
        let work = self.resolved.workload.has_job().then(|| Work::of(self))?;
        self.reason_against_fluid(&work).is_none().then_some(work)
    }

    /// The steps that a fluid tries, the longest first. There is one at least.
    pub(super) fn fluid_steps(&self, work: &Work) -> Vec<Span> {
        if let Some(step) = self.resolved.scenario.fluid_step {
            return vec![step.span()];
        }
        let too_short = STEPS.iter().take_while(|step| work.flow_steps(**step) > MOST_FLOW_STEPS).count();
        let mut steps = Vec::from_iter(STEPS.into_iter().take(too_short + 1).rev().chain(SHORT_STEPS));
        let affordable = steps.iter().take_while(|step| work.flow_steps(**step) <= MOST_FLOW_STEPS_AFTER_ALL).count();
        steps.truncate(affordable.max(1));
        steps
    }

    /// `None` if it is for packets. After a failed audit, `auto` tries a shorter step and then packets.
    pub(crate) fn run_as_fluid(&self, control: &Control) -> Option<FluidRun> {
        let resolved = &self.resolved;
        let work = self.work_of_fluid()?;
        let mut steps = self.fluid_steps(&work);
        while !steps.is_empty() {
            let run = resolved.workload.run_as_fluid(&self.world, &steps, resolved.duration(), control);
            if run.audit.has_passed() || resolved.scenario.engine() == EngineKind::Fast {
                return Some(run);
            }
            if run.audit.better_step.is_none() && work.hops > MOST_HOPS_AFTER_ALL {
                return Some(run);
            }
            steps.retain(|step| run.audit.better_step.is_some_and(|better| *step <= better));
            (control.on_progress)(Progress::RESTART);
        }
        None
    }

    pub(super) fn idle_fluid_step(&self) -> Option<Finding> {
        self.resolved.scenario.fluid_step?;
        let why = match self.resolved.workload.has_job() {
            true => format!("this job runs in packets, because {}", self.reason_against_fluid(&Work::of(self))?),
            false => "only a job on GPUs can be a fluid".into(),
        };
        Some(Finding::not_applicable("`fluid_step`", &why))
    }
}
