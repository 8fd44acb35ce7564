//! Header prediction. Most packets are the next of a long message, or an ACK of part of one, and change only a few
//! counters. Any other goes the whole way through `receive`, which would do the same for these.

use super::{Host, Residence};
use crate::engine::{Agenda, Cause, ParcelId};
use crate::packet::{Kind, flag};
use crate::units::Time;

impl Host<'_> {
    /// Returns false, with nothing changed, if the parcel holds anything else.
    #[inline(always)]
    pub(super) fn take_expected(&mut self, now: Time, id: ParcelId, agenda: &mut impl Agenda) -> bool {
        let parcel = &agenda.parcels()[id];
        let packet = &parcel.packet;
        if parcel.cause != Cause::Frame || packet.has(!(flag::ACK_REQUEST | flag::ECN_CAPABLE)) {
            return false;
        }
        let (Residence::Open { slot }, totals) = &mut self.endpoints[(packet.endpoint - self.first_endpoint) as usize]
        else {
            return false;
        };
        let pair = &mut self.pairs[*slot as usize];
        if !pair.is_plain || self.pipeline.as_ref().is_some_and(|pipeline| !pipeline.can_take(now, packet)) {
            return false;
        }
        let rules = &pair.profile.reliability;
        let (packet, ingress) = match packet.kind {
            Kind::Ack if pair.requester.on_partial_ack(now, packet, rules) => (*packet, parcel.index),
            Kind::Write | Kind::Send if !pair.echo_due && pair.responder.on_next_in_stream(packet, rules) => {
                (*packet, parcel.index)
            }
            _ => return false,
        };
        agenda.parcels().discard(id);
        if pair.is_credited {
            self.ports[ingress as usize].pass_through(now, packet, agenda);
        }
        if packet.kind == Kind::Ack {
            return true;
        }
        let bytes = u64::from(packet.payload());
        self.delivered[usize::from(pair.traffic_slot)].1 += bytes;
        (totals.delivered, totals.last_delivery) = (totals.delivered + bytes, now);
        if packet.has(flag::ACK_REQUEST) {
            let ack = rules.framing.packet(Kind::Ack, 0, u64::from(packet.sequence) + 1, 0, 0);
            self.ports[pair.port as usize].send_reply(now, ack.addressed_as(&pair.envelope), agenda);
        }
        if self.pipeline.is_some() {
            self.store(now, packet);
        }
        true
    }
}
