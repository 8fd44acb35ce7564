//! What a run showed.

use std::collections::HashMap;

use crate::arrivals::EphemeralFlow;
use crate::nic::Record;
use crate::probes::{Activity, Deadlock, EndpointTotals, PortTotals, Recording, Series};
use crate::setup::{Endpoint, World};
use crate::skip::Cut;
use crate::units::{Span, Time};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed,
    TimeLimit,
    /// The cycle is empty if nothing at all was left to happen.
    Deadlock(Deadlock),
    Interrupted,
    /// More was under way than [`crate::setup::Limits::most_under_way`].
    Overwhelmed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Observations {
    pub outcome: Outcome,
    pub end: Time,
    /// How far the run went on past `end`, to follow arrivals to their ends. Only records cover that time.
    pub followed: Span,
    /// The first deadlock that the run went on past, since something would break it, and when it was found.
    pub passing_deadlock: Option<(Time, Deadlock)>,
    /// What the programs recorded, host by host, and then the requests that were kept, by their start.
    pub records: Vec<Record>,
    /// The flows of open loops that were kept, by their start, until [`Observations::list_arrivals`] takes them.
    pub arrivals: Vec<(Record, Box<EphemeralFlow>)>,
    pub endpoints: Vec<EndpointTotals>,
    /// Lost connections that were set up again.
    pub reconnects: u64,
    /// For each endpoint; empty if the warm-up is zero or never ended.
    pub delivered_in_warmup: Vec<u64>,
    /// For each node and port.
    pub ports: Vec<Vec<PortTotals>>,
    pub series: Series,
    /// `None` if there is no fault.
    pub activity: Option<Activity>,
    /// For each port of [`World::tap`].
    pub recordings: Vec<Recording>,
    /// The stretches that were skipped, in order.
    pub cuts: Vec<Cut>,
    /// When controllers were last seen to divide a link in a way that is chance, if the run looked for steady time.
    pub erratic_at: Option<Time>,
}

/// A flow of an open loop, whose connection the world lists.
#[derive(Clone, Copy, Debug)]
pub struct ArrivedFlow {
    pub record: Record,
    pub bytes: u64,
    /// The end that issued it.
    pub endpoint: u32,
}

impl Observations {
    /// Adds the ends of the ephemeral connections to the world's and to its own, so that they can be looked up as the
    /// fixed ones can.
    pub fn list_arrivals(&mut self, world: &mut World) -> Vec<ArrivedFlow> {
        let arrivals = std::mem::take(&mut self.arrivals);
        world.endpoints.reserve_exact(2 * arrivals.len());
        self.endpoints.reserve_exact(2 * arrivals.len());
        let has_warmed_up = !self.delivered_in_warmup.is_empty();
        let mut renumbered = HashMap::new();
        let mut failures = 0.0;
        let list = |(record, flow): (Record, Box<EphemeralFlow>)| {
            let [near, far] = flow.ends;
            let endpoint = world.endpoints.len() as u32;
            world.endpoints.extend([Endpoint { peer: endpoint + 1, ..near }, Endpoint { peer: endpoint, ..far }]);
            self.endpoints.extend(flow.totals);
            self.delivered_in_warmup.extend([flow.delivered_in_warmup, 0].into_iter().filter(|_| has_warmed_up));
            if world.tap.is_some() {
                renumbered.extend([((near.host, far.peer), endpoint), ((far.host, near.peer), endpoint + 1)]);
            }
            let has_failed = !record.succeeded && record.time <= self.end && world.connection_of(&near).connected;
            if let Some(activity) = self.activity.as_mut().filter(|_| has_failed) {
                // It is named once for each that it stands for.
                let named = f64::round(failures);
                failures += record.weight;
                activity.failed.extend(std::iter::repeat_n(endpoint, (failures.round() - named) as usize));
            }
            ArrivedFlow { record, bytes: flow.bytes, endpoint }
        };
        let flows = arrivals.into_iter().map(list).collect();
        for frame in self.recordings.iter_mut().flat_map(|recording| &mut recording.frames) {
            let packet = &mut frame.packet;
            packet.endpoint =
                renumbered.get(&(packet.destination, packet.endpoint)).copied().unwrap_or(packet.endpoint);
        }
        flows
    }

    /// Whether `time` falls in the part of the run that only followed arrivals.
    pub fn is_past_limit(&self, time: Time) -> bool {
        self.followed > Span::ZERO && time >= self.end
    }

    /// A record as it stood at the time limit, if it had been made by then.
    pub fn within_limit(&self, record: &Record) -> Option<Record> {
        match (self.is_past_limit(record.start), self.is_past_limit(record.time)) {
            (true, _) => None,
            (false, true) => Some(Record { time: Time::NEVER, succeeded: false, ..*record }),
            (false, false) => Some(*record),
        }
    }
}
