//! The tasks of one schedule that have yet to start, and what each waits for: a time, a join or a counter.

use std::collections::VecDeque;

use rdmasim_sim::units::{Span, Time};

use super::Task;

/// Names a join until its last part ends. The number is then given to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct JoinId(pub u32);

/// Counters last for the whole run, and are numbered from zero as they are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CounterId(pub u32);

#[derive(Clone)]
struct Join<T> {
    parts_left: u32,
    succeeded: bool,
    task: T,
}

#[derive(Clone)]
struct Counter {
    count: u32,
    /// The most that the count can still reach. Each failure lowers it.
    possible: u32,
    /// The index of its queue of waiting tasks.
    queue: u32,
}

/// This queue is always empty, and is shared by the counters that nothing waits for. A host may have thousands.
const NO_QUEUE: u32 = 0;

#[derive(Clone)]
pub(crate) struct Waits<T> {
    pub(super) now: Time,
    /// The tasks that can start, in order, each with whether what it waited for succeeded.
    pub(super) ready: VecDeque<(T, bool)>,
    /// The times of the timers that the host has yet to be told of.
    pub(super) wakes: Vec<Time>,
    /// Earliest first.
    timers: VecDeque<(Time, T)>,
    joins: Vec<Join<T>>,
    free_joins: Vec<JoinId>,
    counters: Vec<Counter>,
    /// Each holds the tasks that wait for one counter, by the count that they need.
    queues: Vec<VecDeque<(u32, T)>>,
    free_queues: Vec<u32>,
    finished: bool,
}

impl<T> Default for Waits<T> {
    fn default() -> Self {
        Waits {
            now: Time::ZERO,
            ready: VecDeque::new(),
            wakes: Vec::new(),
            timers: VecDeque::new(),
            joins: Vec::new(),
            free_joins: Vec::new(),
            counters: Vec::new(),
            queues: vec![VecDeque::new()],
            free_queues: Vec::new(),
            finished: false,
        }
    }
}

impl<T: Task> Waits<T> {
    /// Starts a task at this instant, once the one that is running returns.
    pub fn start(&mut self, task: T) {
        release(&mut self.ready, task, true);
    }

    /// Starts a task at `time`, or at this instant if that time has come.
    pub fn at(&mut self, time: Time, task: T) {
        if time > self.now { self.sleep_until(time, task) } else { self.start(task) }
    }

    /// Starts a task when the host wakes at `time`. Even if that is now, frames that arrive now are seen first.
    pub fn sleep_until(&mut self, time: Time, task: T) {
        let place = self.timers.partition_point(|(due, _)| *due <= time);
        self.timers.insert(place, (time, task));
        self.wakes.push(time);
    }

    /// The time of the first [dated](Task::is_dated) task.
    pub(super) fn next_date(&self) -> Time {
        self.timers.iter().find(|(_, task)| task.is_dated()).map_or(Time::NEVER, |(time, _)| *time)
    }

    pub(super) fn bring_dates_nearer(&mut self, by: Span) {
        let (dated, others): (VecDeque<_>, _) = self.timers.drain(..).partition(|(_, task)| task.is_dated());
        self.timers = others;
        dated.into_iter().for_each(|(time, task)| self.sleep_until(time - by, task));
    }

    /// Drops the tasks of this kind that wait for a time. Returns whether there were any.
    pub fn cancel(&mut self, is_of_kind: impl Fn(T) -> bool) -> bool {
        let before = self.timers.len();
        self.timers.retain(|(_, task)| !is_of_kind(*task));
        self.timers.len() < before
    }

    /// Starts the tasks whose time has come, without waiting for the host to wake.
    pub fn poll_timers(&mut self) {
        while let Some((_, task)) = self.timers.pop_front_if(|(due, _)| *due <= self.now) {
            self.start(task);
        }
    }

    /// For a caller that runs tasks with no executor: sets the time, before it asks for those that are due.
    pub fn move_to(&mut self, now: Time) {
        self.now = now;
    }

    pub fn next_due(&mut self) -> Option<T> {
        self.poll_timers();
        self.ready.pop_front().map(|(task, _)| task)
    }

    /// The times at which it must ask again.
    pub fn take_wakes(&mut self) -> impl Iterator<Item = Time> {
        self.wakes.drain(..)
    }

    /// Starts a task when all of one or more parts have ended, and tells it whether all succeeded.
    pub fn join(&mut self, parts: u32, task: T) -> JoinId {
        debug_assert!(parts > 0, "a join of nothing would never end");
        let join = Join { parts_left: parts, succeeded: true, task };
        if let Some(id) = self.free_joins.pop() {
            self.joins[id.0 as usize] = join;
            return id;
        }
        self.joins.push(join);
        JoinId(self.joins.len() as u32 - 1)
    }

    /// Gives a join that is still waiting one more part.
    pub fn add_part(&mut self, id: JoinId) {
        self.joins[id.0 as usize].parts_left += 1;
    }

    /// Ends one part of a join.
    pub fn end_part(&mut self, id: JoinId, succeeded: bool) {
        let join = &mut self.joins[id.0 as usize];
        join.parts_left -= 1;
        join.succeeded &= succeeded;
        if join.parts_left == 0 {
            release(&mut self.ready, join.task, join.succeeded);
            self.free_joins.push(id);
        }
    }

    /// A counter that starts at `count`, and has no end of things to count.
    pub fn counter(&mut self, count: u32) -> CounterId {
        self.counters.push(Counter { count, possible: u32::MAX, queue: NO_QUEUE });
        CounterId(self.counters.len() as u32 - 1)
    }

    /// A counter of so many things, each of which may fail.
    pub fn counter_of(&mut self, things: u32) -> CounterId {
        let id = self.counter(0);
        self.counters[id.0 as usize].possible = things;
        id
    }

    /// Starts a task when a counter reaches `needed`, or as a failure when it no longer can.
    pub fn after(&mut self, id: CounterId, needed: u32, task: T) {
        let counter = &mut self.counters[id.0 as usize];
        if counter.queue == NO_QUEUE {
            counter.queue = self.free_queues.pop().unwrap_or_else(|| {
                self.queues.push(VecDeque::new());
                self.queues.len() as u32 - 1
            });
        }
        let queue = &mut self.queues[counter.queue as usize];
        let place = queue.partition_point(|(other, _)| *other <= needed);
        queue.insert(place, (needed, task));
        self.settle(id);
    }

    /// Counts one thing that has ended.
    pub fn count(&mut self, id: CounterId, succeeded: bool) {
        let counter = &mut self.counters[id.0 as usize];
        if succeeded {
            counter.count += 1;
        } else {
            counter.possible = counter.possible.saturating_sub(1);
        }
        self.settle(id);
    }

    /// Releases the tasks for which a counter is high enough, or never will be.
    fn settle(&mut self, id: CounterId) {
        let counter = &mut self.counters[id.0 as usize];
        if counter.queue == NO_QUEUE {
            return;
        }
        let queue = &mut self.queues[counter.queue as usize];
        while let Some((_, task)) = queue.pop_front_if(|(needed, _)| *needed <= counter.count) {
            release(&mut self.ready, task, true);
        }
        while let Some((_, task)) = queue.pop_back_if(|(needed, _)| *needed > counter.possible) {
            release(&mut self.ready, task, false);
        }
        if queue.is_empty() {
            self.free_queues.push(counter.queue);
            counter.queue = NO_QUEUE;
        }
    }

    /// The run need not wait for this schedule any longer. Its tasks still start, so it can go on answering others.
    pub fn finish(&mut self) {
        self.finished = true;
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }
}

fn release<T: Task>(ready: &mut VecDeque<(T, bool)>, task: T, succeeded: bool) {
    let place = ready.partition_point(|(other, _)| other.precedence() <= task.precedence());
    ready.insert(place, (task, succeeded));
}
