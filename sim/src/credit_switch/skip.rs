//! The head-of-queue lifetime, which is a long timer: a first packet that has waited through a window ages in a jump.

use super::{CreditSwitch, HeadOfQueue};
use crate::engine::{Cause, Event};
use crate::skip::{Jump, Watch};
use crate::units::{Span, Time};

impl CreditSwitch<'_> {
    fn skipped_wait(&self, index: usize) -> Span {
        let known = self.skipped_waits.get(&index).filter(|(since, _)| *since == self.channels[index].head_since);
        known.map_or(Span::ZERO, |(_, skipped)| *skipped)
    }

    /// When a channel's first packet will have outlived its time.
    pub(super) fn head_expiry(&self, index: usize, rules: &HeadOfQueue) -> Time {
        self.channels[index].head_since + rules.lifetime - self.skipped_wait(index)
    }

    /// Each channel whose first packet has waited for most of a window that began at `since`, and when that expires.
    fn stuck_heads(&self, since: Time, now: Time) -> Vec<(usize, Time)> {
        let lately = Watch { since, now }.lately();
        let stuck =
            self.channels.iter().enumerate().filter(|(_, channel)| channel.bytes > 0 && channel.head_since < lately);
        let expiry = |index: usize| Some(self.head_expiry(index, &self.ports[index / self.lanes].rules.head_of_queue?));
        stuck.filter_map(|(index, _)| Some((index, expiry(index)?))).collect()
    }

    pub fn next_deadline(&self, watch: Watch) -> Time {
        let expiries = self.stuck_heads(watch.since, watch.now).into_iter().map(|(_, expiry)| expiry);
        let discarding = self.channels.iter().map(|channel| channel.discarding_until).filter(|end| *end > watch.since);
        expiries.chain(discarding).min().unwrap_or(Time::NEVER)
    }

    pub fn skip(&mut self, jump: &Jump, events: &mut Vec<Event>) {
        events.extend(self.fault_timer.skip(jump, self.id));
        for (index, expiry) in self.stuck_heads(jump.since, jump.now) {
            self.skipped_waits.insert(index, (self.channels[index].head_since, self.skipped_wait(index) + jump.length));
            events.push(Event::timer(expiry - jump.length, self.id, Cause::HeadOfQueue, index as u32));
        }
        for channel in self.channels.iter_mut().filter(|channel| channel.discarding_until > jump.now) {
            channel.discarding_until = channel.discarding_until - jump.length;
        }
    }
}
