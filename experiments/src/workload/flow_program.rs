//! The host program behind plain flows: start each at its time, and keep its messages posted until it ends.

use rdmasim_sim::nic::{Program, Verbs};
use rdmasim_sim::transport::{Message, Operation};
use rdmasim_sim::units::Time;

use super::{Flow, TrafficPlan};

struct Entry {
    id: u32,
    endpoint: u32,
    start: Time,
    unposted: u64,
    ended: bool,
}

pub(super) struct FlowProgram {
    operation: Operation,
    message: u32,
    depth: u32,
    /// By start time. A message's tag is its flow's index here.
    flows: Vec<Entry>,
    started: usize,
    ended: usize,
}

impl FlowProgram {
    pub fn new<'a>(plan: &TrafficPlan, flows: impl Iterator<Item = (u32, &'a Flow)>) -> FlowProgram {
        let entry = |(id, flow): (u32, &Flow)| Entry {
            id,
            endpoint: flow.connection.0[0].1,
            start: flow.demand.start,
            unposted: flow.demand.bytes.unwrap_or(u64::MAX),
            ended: false,
        };
        let TrafficPlan { operation, message, depth, .. } = *plan;
        FlowProgram { operation, message, depth, flows: flows.map(entry).collect(), started: 0, ended: 0 }
    }

    fn post(&mut self, verbs: &mut Verbs, index: usize, messages: u32) {
        let flow = &mut self.flows[index];
        for _ in 0..u64::from(messages).min(flow.unposted.div_ceil(self.message.into())) {
            let bytes = flow.unposted.min(self.message.into());
            flow.unposted -= bytes;
            let message = Message {
                operation: self.operation,
                bytes: bytes as u32,
                tag: index as u64,
                last: flow.unposted == 0,
                signaled: true,
            };
            verbs.post(flow.endpoint, message);
        }
    }
}

impl Program for FlowProgram {
    fn on_wake(&mut self, verbs: &mut Verbs) {
        while let Some(next) = self.flows.get(self.started) {
            if next.start > verbs.now() {
                return verbs.wake_at(next.start);
            }
            self.post(verbs, self.started, self.depth);
            self.started += 1;
        }
    }

    fn on_completion(&mut self, verbs: &mut Verbs, _: u32, message: Message, succeeded: bool) {
        let flow = &mut self.flows[message.tag as usize];
        if succeeded && !message.last {
            self.post(verbs, message.tag as usize, 1);
        } else if !std::mem::replace(&mut flow.ended, true) {
            verbs.record(flow.id.into(), succeeded);
            self.ended += 1;
            if self.ended == self.flows.len() {
                verbs.finish();
            }
        }
    }
}
