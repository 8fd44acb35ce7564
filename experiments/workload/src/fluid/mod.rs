//! Runs a workload on the fluid engine.
//!
//! Each traffic has a [`Driver`], which does for all its hosts at once what their schedules do in packets. A `plan` turns
//! a collective into bundles of flows, at the pace that a `lone` run of its kernels shows. An `audit` then replays the
//! most contended moments in packets.

mod audit;
mod carrier;
mod listed;
mod lone;
mod plan;

pub use audit::Audit;
pub(crate) use carrier::{Carrier, Cue};
pub(crate) use plan::{Plan, Wired};

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use rdmasim_fluid::Effort;
use rdmasim_sim::setup::World;
use rdmasim_sim::units::{Span, Time};
use rdmasim_sim::{Control, END_OF_TIME, Observations, Outcome, Progress};

use crate::{TrafficId, Workload};

/// Progress is told, and Ctrl-C heard, after so many events.
const EVENTS_BETWEEN_LOOKS: u64 = 256;

pub trait Driver {
    /// The first cue is [`Cue::Begin`], at time zero.
    fn on_cue(&mut self, now: Time, cue: Cue, carrier: &mut Carrier);
    /// When it ended, if it has.
    fn ended_at(&self) -> Option<Time>;
    /// See [`crate::outcome::Outcomes::task_ends`].
    fn take_task_ends(&mut self) -> Vec<Time> {
        Vec::new()
    }
}

pub struct FluidRun {
    pub observations: Observations,
    pub task_ends: Vec<Vec<Time>>,
    pub effort: Effort,
    pub audit: Audit,
}

fn queued_between_switches(world: &World, seen: &Observations) -> bool {
    let switches = world.nodes.iter().zip(&seen.ports).skip(world.host_count());
    let mut ports = switches.flat_map(|(node, totals)| node.ports.iter().zip(totals));
    ports.any(|(port, totals)| port.peer as usize >= world.host_count() && totals.peak_queue > 0)
}

impl Workload {
    fn driver(&self, traffic: TrafficId) -> Option<Box<dyn Driver + '_>> {
        match &self.plan(traffic).generated {
            Some(generated) => generated.driver(),
            None => listed::driver(self, traffic),
        }
    }

    /// Whether it has a job on GPUs, which is what the fluid engine is for.
    pub fn has_job(&self) -> bool {
        self.traffic
            .iter()
            .any(|plan| plan.generated.as_ref().is_some_and(|generated| generated.item_count().is_some()))
    }

    /// Whether listed flows, such as a checkpoint's, share a sender with a job.
    pub fn has_flows_from_a_jobs_nic(&self) -> bool {
        let (of_jobs, listed): (Vec<_>, Vec<_>) = self.plans().partition(|(_, plan)| plan.generated.is_some());
        let senders = |plans: Vec<(TrafficId, _)>| {
            plans.into_iter().flat_map(|(traffic, _)| self.flows_of(traffic)).map(|flow| flow.demand.source)
        };
        let listed = HashSet::<u32>::from_iter(senders(listed));
        !listed.is_empty() && senders(of_jobs).any(|host| listed.contains(&host))
    }

    /// Why it cannot run as a fluid on this fabric, as a clause.
    pub fn obstacle_to_fluid(&self, world: &World) -> Option<&'static str> {
        if self.plans().any(|(traffic, _)| self.driver(traffic).is_none()) {
            return Some("requests, arrivals, Reads, triggers and halving-doubling cannot run as a fluid");
        }
        rdmasim_fluid::obstacle(world)
    }

    /// It has no obstacle. It takes the first of `steps`, and an audit that fails tries the others.
    pub fn run_as_fluid(&self, world: &World, steps: &[Span], duration: Option<Time>, control: &Control) -> FluidRun {
        let mut drivers = Vec::from_iter(self.plans().map(|(traffic, _)| self.driver(traffic).expect("it can run")));
        let mut carrier = Carrier::new(self, world, steps[0]);
        let limit = duration.unwrap_or(END_OF_TIME);
        let mut events = 0;
        let (outcome, end) = loop {
            let now = carrier.next_time();
            if now > limit {
                let last = drivers.iter().try_fold(Time::ZERO, |last, driver| Some(last.max(driver.ended_at()?)));
                break last.map_or((Outcome::TimeLimit, limit), |last| (Outcome::Completed, last));
            }
            events += 1;
            if events % EVENTS_BETWEEN_LOOKS == 0 {
                (control.on_progress)(Progress::at(now, carrier.delivered as u64));
                if control.stop.load(Ordering::Relaxed) {
                    break (Outcome::Interrupted, now);
                }
            }
            if let Some((time, cue)) = carrier.advance() {
                drivers[usize::from(carrier.traffic)].on_cue(time, cue, &mut carrier);
            }
        };
        let effort = carrier.network.effort();
        let (observations, moments) = carrier.network.finish(outcome, end, carrier.records);
        let mut audit = Audit::of(world, &moments, steps, control);
        if world.connection_profiles[0].uet().is_some() && queued_between_switches(world, &observations) {
            (audit.is_beyond_reach, audit.better_step) = (true, None);
        }
        FluidRun {
            observations,
            task_ends: drivers.iter_mut().map(|driver| driver.take_task_ends()).collect(),
            effort,
            audit,
        }
    }
}
