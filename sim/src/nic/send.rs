//! What a NIC does when a port is free.

use super::Host;
use super::port::Turn;
use crate::engine::{Agenda, Cause, Event};
use crate::packet::flag;
use crate::units::Time;

impl Host<'_> {
    #[inline(always)]
    pub(super) fn on_transmit(&mut self, now: Time, index: u32, agenda: &mut impl Agenda) {
        let port = &mut self.ports[index as usize];
        if !port.is_free_on_wake(now, agenda) {
            return;
        }
        let Some(turn) = port.next_turn(now, &mut self.pairs, agenda) else { return port.wake_inline(now, agenda) };
        let pair = &mut self.pairs[turn.slot as usize];
        let Some(packet) = (pair.port == index).then(|| pair.next_in_stream(now)).flatten() else {
            return self.serve(now, index, turn, agenda);
        };
        port.link.charge(turn.eligible, turn.priority, &packet);
        port.link.send(now, packet, turn.priority, agenda);
        if self.pipeline.is_some() {
            self.charge_sent(now, turn.slot, packet);
        }
        let (port, pair) = (&mut self.ports[index as usize], &mut self.pairs[turn.slot as usize]);
        port.served(now, turn.slot, pair);
        port.wake_inline(now, agenda);
    }

    /// Gives a queue pair its turn, whatever it has to send.
    #[cold]
    #[inline(never)]
    fn serve(&mut self, now: Time, index: u32, first: Turn, agenda: &mut impl Agenda) {
        let mut next = Some(first);
        while let Some(turn) = next {
            let pair = &mut self.pairs[turn.slot as usize];
            if pair.may_send(now) && pair.port == index {
                self.send_from(now, turn, agenda);
                break;
            }
            // An ACK or a failure has taken away what it was waiting to send, or a NAK has told it to wait.
            // Or the routes have moved it to another port.
            pair.scheduled = false;
            self.review(now, turn.slot, agenda);
            next = self.ports[index as usize].next_turn(now, &mut self.pairs, agenda);
        }
        self.ports[index as usize].wake_inline(now, agenda);
    }

    #[inline(always)]
    fn send_from(&mut self, now: Time, Turn { slot, priority, eligible }: Turn, agenda: &mut impl Agenda) {
        let pair = &mut self.pairs[slot as usize];
        let (packet, link) = (pair.next_packet(now), &mut self.ports[pair.port as usize].link);
        link.charge(eligible, priority, &packet);
        link.send(now, packet, priority, agenda);
        self.charge_sent(now, slot, packet);
        if self.pairs[slot as usize].socket.is_some() {
            self.after_segment(now, slot, &packet, agenda);
        }
        let pair = &mut self.pairs[slot as usize];
        let endpoint = pair.endpoint;
        if !pair.ack_timer_pending
            && let Some(deadline) = pair.requester.deadline()
        {
            pair.ack_timer_pending = true;
            agenda.schedule(Event::timer(deadline, self.id, Cause::AckTimer, endpoint));
        }
        if pair.has_packet() {
            self.ports[pair.port as usize].served(now, slot, pair);
        } else {
            pair.scheduled = false;
            self.review(now, slot, agenda);
        }
        if packet.has(flag::RESENT) && packet.kind.is_data() {
            self.entry(endpoint).1.retransmitted += 1;
        }
    }
}
