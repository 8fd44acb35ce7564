//! What a run as a fluid showed, in the form that a run in packets has. What only packets can count is left at zero.

use rdmasim_sim::nic::Record;
use rdmasim_sim::probes::{EndpointTotals, PortTotals};
use rdmasim_sim::units::{Span, Time};
use rdmasim_sim::{Observations, Outcome};

use crate::pairs::State;
use crate::{Moment, Network};

/// The work that a run took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub step: Span,
    pub flows: u64,
    pub steps: u64,
    /// The stepped flows, summed over the steps.
    pub flow_steps: u64,
}

impl Network<'_> {
    pub fn effort(&self) -> Effort {
        self.effort
    }

    /// Counts what the flows that are under way have delivered.
    fn cut_off(&mut self, end: Time) {
        for flow in std::mem::take(&mut self.senders).iter().flat_map(|sender| &sender.flows) {
            let pair = &self.pairs[flow.pair as usize];
            let State::Stepped(bundle) = pair.state else { unreachable!("a sender has only stepped flows") };
            let share = 1.0 - (flow.unsent + f64::from(flow.in_queues)) / pair.bytes;
            self.release(flow.pair, share, [self.bundles[bundle as usize].started, end]);
        }
        for number in 0..self.pairs.len() as u32 {
            let State::Free(bundle) = self.pairs[number as usize].state else { continue };
            let bundle = &self.bundles[bundle as usize];
            let share = (bundle.done + end.since(bundle.at).0 as f64 / bundle.pace.time).min(1.0);
            self.release(number, share, [bundle.started, end]);
        }
    }

    /// Also gives its most contended moments, the worst first.
    pub fn finish(mut self, outcome: Outcome, end: Time, records: Vec<Record>) -> (Observations, Vec<Moment>) {
        self.cut_off(end);
        let world = self.world;
        let mut ports = Vec::from_iter(world.nodes.iter().map(|node| vec![PortTotals::default(); node.ports.len()]));
        for (link, members) in self.links.all.iter().zip(&self.links.ports) {
            for (node, port) in members {
                let totals = &mut ports[*node as usize][*port as usize];
                totals.link.wire_bytes = (link.totals.wire_bytes / f64::from(link.members)) as u64;
                totals.link.paused = Span(link.totals.held_picos as u64);
                totals.wire_bytes_measured = totals.link.wire_bytes;
                totals.peak_queue = link.totals.peak_queue as u32;
                totals.queue_byte_picos = link.totals.queue_byte_picos as u128;
            }
        }
        let mut endpoints = vec![EndpointTotals::default(); world.endpoints.len()];
        for pair in self.pairs.iter().filter(|pair| pair.delivered > 0.0) {
            let totals = &mut endpoints[world.endpoints[pair.endpoint as usize].peer as usize];
            totals.delivered = pair.delivered.round() as u64;
            totals.last_delivery = (pair.last_delivery + pair.idle.latency).min(end);
        }
        let observations = Observations {
            outcome,
            end,
            followed: Span::ZERO,
            passing_deadlock: None,
            records,
            arrivals: Vec::new(),
            endpoints,
            reconnects: 0,
            delivered_in_warmup: Vec::new(),
            ports,
            series: self.meter.series(end),
            activity: None,
            recordings: Vec::new(),
            cuts: Vec::new(),
            erratic_at: None,
        };
        (observations, self.contention.moments())
    }
}
