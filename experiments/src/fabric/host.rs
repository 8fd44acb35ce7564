//! From `[nic]` to the host that the engine simulates.

use std::sync::Arc;

use rdmasim_sim::nic::{Contexts, HostPath, NicProfile, Pcie};
use rdmasim_sim::units::{ByteTime, Rate, Span};

use super::ports::figure;
use crate::scenario::keys::{Limit, MessageRate, Nic};
use crate::scenario::values::BitRate;

impl Nic {
    pub fn profile(&self) -> NicProfile {
        let pace = |rate: Option<Limit<BitRate>>| figure(rate).limit().map(|rate| ByteTime::at(rate.rate()));
        let interval =
            |rate: Option<Limit<MessageRate>>| figure(rate).limit().map_or(Span::ZERO, MessageRate::interval);
        let pcie = figure(self.pcie).limit().map(|slot| Pcie {
            byte_time: ByteTime::at(
                Rate((slot.rate().0 as f64 * figure(self.pcie_efficiency).0) as u64).max(Rate::MIN),
            ),
            payload: figure(self.pcie_payload).0,
            read_request: figure(self.pcie_read_request).0,
            reads: figure(self.pcie_reads).0 as u32,
        });
        let path = HostPath {
            post: [self.post_write, self.post_read, self.post_send].map(|cost| figure(cost).span()),
            post_receive: figure(self.post_receive).span(),
            poll: figure(self.poll).span(),
            doorbell: figure(self.doorbell).span(),
            inline_block: figure(self.inline_block).span(),
            memory_latency: figure(self.pcie_latency).span(),
            receive_latency: figure(self.receive_latency).span(),
            staging: pace(self.staging_rate),
            message_gap: figure(self.message_gap).span(),
            pair_interval: interval(self.qp_message_rate),
            nic_interval: interval(self.message_rate),
            response: pace(self.read_rate),
            ordered_store: pace(self.ordered_write_rate),
            pcie,
            receive_buffer: figure(self.receive_buffer).limit().map(|bytes| bytes.0 as u32),
            contexts: figure(self.context_cache)
                .limit()
                .map(|capacity| Contexts { capacity: capacity.0 as u32, miss: figure(self.context_miss).span() }),
        };
        NicProfile {
            acks_ignore_pause: self.acks_ignore_pause().0,
            latency: figure(self.latency).span(),
            stall_timeout: figure(self.stall_timeout).limit().map(|time| time.span()),
            path: (path != HostPath::IDEAL).then(|| Arc::new(path)),
        }
    }
}
