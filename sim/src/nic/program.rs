//! The one way to drive a host: a program posts messages at set times, or when others complete or arrive.

use crate::transport::Message;
use crate::units::Time;

/// Only `on_wake` is called unasked: once, at time zero. Endpoints are numbered from zero within the host.
pub trait Program: Send {
    fn on_wake(&mut self, verbs: &mut Verbs);
    /// A message that this host posted has ended. After one failure, all on that endpoint fail.
    fn on_completion(&mut self, verbs: &mut Verbs, endpoint: u32, message: Message, succeeded: bool);
    /// A Write or Send from the far end is whole.
    fn on_arrival(&mut self, _verbs: &mut Verbs, _endpoint: u32, _tag: u64) {}
}

/// Something that a program timed, such as a flow. `key` means what the program's author chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: u64,
    pub time: Time,
    pub succeeded: bool,
}

pub(super) enum Command {
    Post { endpoint: u32, message: Message },
    WakeAt(Time),
    Finish,
    EndRun,
}

/// What a program can do. The host carries it out when the call returns.
#[derive(Default)]
pub struct Verbs {
    pub(super) now: Time,
    pub(super) commands: Vec<Command>,
    pub(super) records: Vec<Record>,
}

impl Verbs {
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn post(&mut self, endpoint: u32, message: Message) {
        self.commands.push(Command::Post { endpoint, message });
    }

    pub fn wake_at(&mut self, time: Time) {
        self.commands.push(Command::WakeAt(time.max(self.now)));
    }

    pub fn record(&mut self, key: u64, succeeded: bool) {
        self.records.push(Record { key, time: self.now, succeeded });
    }

    /// Call once. The run ends when every program has.
    pub fn finish(&mut self) {
        self.commands.push(Command::Finish);
    }

    /// Ends the run, whatever other programs are doing.
    pub fn end_run(&mut self) {
        self.commands.push(Command::EndRun);
    }
}
