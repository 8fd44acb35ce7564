//! What each port did.

use rdmasim_sim::probes::PortTotals;
use rdmasim_sim::setup::PortSpec;
use rdmasim_sim::units::Span;

use super::Run;

#[derive(Clone, Copy)]
pub struct PortResult<'r> {
    pub node: u32,
    pub port: u32,
    pub spec: &'r PortSpec,
    pub totals: &'r PortTotals,
    measured: Span,
    whole_run: Span,
}

fn share(part: f64, whole: Span) -> f64 {
    if whole == Span::ZERO { 0.0 } else { part / whole.0 as f64 }
}

impl PortResult<'_> {
    /// The share of the time after the warm-up for which it was sending.
    pub fn utilization(&self) -> f64 {
        share(self.spec.rate.time_to_send(self.totals.wire_bytes_measured).0 as f64, self.measured).min(1.0)
    }

    /// The share of the whole run for which its peer held it back.
    pub fn paused_share(&self) -> f64 {
        share(self.totals.link.paused.0 as f64, self.whole_run).min(1.0)
    }

    pub fn mean_queue(&self) -> f64 {
        share(self.totals.queue_byte_picos as f64, self.measured)
    }
}

impl Run {
    pub fn port(&self, node: u32, port: u32) -> PortResult<'_> {
        PortResult {
            node,
            port,
            spec: self.world.port(node, port),
            totals: &self.observations.ports[node as usize][port as usize],
            measured: self.measured(),
            whole_run: Span(self.observations.end.0),
        }
    }

    /// Node by node.
    pub fn ports(&self) -> impl DoubleEndedIterator<Item = PortResult<'_>> {
        let nodes = self.world.nodes.iter().enumerate();
        nodes.flat_map(move |(node, spec)| (0..spec.ports.len()).map(move |port| self.port(node as u32, port as u32)))
    }

    /// The port that dropped most; else the one with the longest queue of its own making; else the busiest.
    pub fn worst_port(&self) -> PortResult<'_> {
        let badness = |port: &PortResult| {
            // A paused port's queue is a symptom of one further on.
            (port.totals.link.drops, port.mean_queue() * (1.0 - port.paused_share()), port.utilization())
        };
        let scored = self.ports().rev().map(|port| (badness(&port), port));
        scored.max_by(|one, other| one.0.partial_cmp(&other.0).expect("no score is NaN")).expect("a flow has a link").1
    }

    /// How many flows send their payload out of this port. A connection that carries many counts once, either way.
    pub fn flows_through(&self, node: u32, port: u32) -> usize {
        let answerers = self.connections.iter().map(|(flow, _)| self.design.endpoints(flow.connection)[1]);
        let senders = self.carriers().map(|(flow, _)| self.design.sender_of(flow)).chain(answerers);
        senders.filter(|sender| self.world.may_cross(*sender, node, port)).count()
    }
}
