//! A client: it makes requests, spreads their commands over its connections, and moves them when one fails.

use std::collections::VecDeque;
use std::sync::Arc;

use rdmasim_sim::nic::{SampleId, Verbs};
use rdmasim_sim::skip::{Jump, Watch};
use rdmasim_sim::units::{Span, Time};

use super::arrivals::{Arrivals, Pace};
use super::exchange::{Command, Kind};
use super::peer::PeerTask;
use super::software::Pool;
use super::{Mark, Plan};
use crate::schedule::Waits;
use crate::{Connection, ConnectionId};

/// The client's end of one connection to a target.
#[derive(Clone, Default)]
pub(super) struct Path {
    connection: ConnectionId,
    endpoint: u32,
    /// Its target's index among the client's.
    target: usize,
    fell_back: bool,
    /// Oldest first.
    outstanding: VecDeque<Command>,
    /// When the target last answered, or was given something to answer.
    heard_at: Time,
    /// How much longer ago that was than the packet clock says.
    skipped_silence: Span,
    failed: bool,
    can_connect: bool,
}

impl Path {
    pub fn new(id: ConnectionId, connection: Connection, target: usize, fell_back: bool) -> Path {
        let endpoint = connection.near.endpoint;
        Path { connection: id, endpoint, target, fell_back, can_connect: connection.is_possible, ..Path::default() }
    }

    fn hear(&mut self, now: Time) {
        self.heard_at = now;
        self.skipped_silence = Span::ZERO;
    }

    /// When it will be given up, if it awaits an answer.
    fn deadline(&self, timeout: Span) -> Option<Time> {
        (!self.outstanding.is_empty()).then(|| self.heard_at + timeout - self.skipped_silence)
    }
}

/// The paths to one target, which take commands in turn.
#[derive(Clone, Copy)]
struct RoundRobin {
    first: usize,
    count: usize,
    turn: usize,
}

#[derive(Clone)]
pub(super) struct Client {
    plan: Arc<Plan>,
    arrivals: Arrivals,
    /// By target, and so by endpoint.
    paths: Vec<Path>,
    targets: Vec<RoundRobin>,
    is_target: bool,
    cores: Pool,
    requests_under_way: usize,
    /// The paths that wait for a new connection.
    reconnecting: usize,
    /// The places of a closed loop whose request failed.
    idle_places: u32,
    /// When it will next look for silent connections.
    watch_at: Option<Time>,
}

impl Client {
    pub fn new(plan: Arc<Plan>, seed: u64, host: u32, paths: Vec<Path>) -> Client {
        let mut targets = Vec::new();
        let mut first = 0;
        for own in paths.chunk_by(|one, other| one.target == other.target) {
            targets.push(RoundRobin { first, count: own.len(), turn: 0 });
            first += own.len();
        }
        let arrivals = Arrivals::new(&plan, seed, host, targets.len());
        Client {
            is_target: plan.is_target(host),
            plan,
            arrivals,
            paths,
            targets,
            cores: Pool::default(),
            requests_under_way: 0,
            reconnecting: 0,
            idle_places: 0,
            watch_at: None,
        }
    }

    /// Makes the requests whose time has come, and waits for the next.
    pub fn arrive(&mut self, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        while self.arrivals.next_at(&self.plan).is_some_and(|date| date <= verbs.date()) {
            for _ in 0..self.arrivals.take(&self.plan) {
                self.request(verbs, waits);
            }
        }
        if let Some(next) = self.arrivals.next_at(&self.plan) {
            let task = if verbs.date() < self.plan.start { PeerTask::Dated } else { PeerTask::Arrive };
            waits.at(verbs.time_of(next), task);
        }
        self.finish_if_done(verbs, waits);
    }

    /// A request is a join of its commands: one for each piece of each copy.
    fn request(&mut self, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        let (kind, bytes) = self.arrivals.request(&self.plan, self.is_target);
        let (local, remote) = self.plan.copies_of(kind, self.is_target);
        let chosen = &self.arrivals.order[..remote as usize];
        let path_to = |target: &u32| &self.paths[self.targets[*target as usize].first];
        let fell_back = chosen.iter().any(|target| path_to(target).fell_back);
        let mark = Mark::Request { connection: path_to(&chosen[0]).connection, kind, fell_back };
        let end = PeerTask::EndRequest(verbs.begin_request(self.plan.traffic.0, mark.key(self.plan.keys), bytes));
        let pieces = self.plan.exchange.pieces(bytes);
        let request = waits.join((local + remote) * pieces.len() as u32, end);
        self.requests_under_way += 1;

        let commands = pieces.map(|bytes| Command { request, kind, bytes, fell_back: false });
        for _ in 0..local {
            commands.clone().for_each(|command| waits.start(PeerTask::AcceptOwn(command)));
        }
        for copy in 0..remote as usize {
            let target = self.arrivals.order[copy] as usize;
            commands.clone().for_each(|command| self.prepare(target, command, verbs, waits));
        }
    }

    /// A core works on a command before it is issued.
    fn prepare(&mut self, target: usize, command: Command, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        let software = self.plan.software;
        if software.client == Span::ZERO {
            return self.issue(target, command, verbs, waits);
        }
        waits.at(self.cores.occupy(software.cores, software.client, verbs.now()), PeerTask::Issue { target, command });
    }

    /// With no path left to the target, the command fails.
    pub fn issue(&mut self, target: usize, command: Command, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        let RoundRobin { first, count, turn } = self.targets[target];
        let Some(turn) = (turn..turn + count).find(|turn| !self.paths[first + turn % count].failed) else {
            return waits.end_part(command.request, false);
        };
        self.targets[target].turn = (turn + 1) % count;
        let path = &mut self.paths[first + turn % count];
        if path.outstanding.is_empty() {
            path.hear(verbs.now());
        }
        let command = Command { fell_back: path.fell_back, ..command };
        path.outstanding.push_back(command);
        self.plan.exchange_of(command).issue(verbs, path.endpoint, command);
        self.watch_by(verbs.now() + self.plan.timeout, waits);
    }

    /// A closed loop follows a request with another, unless it failed: that stops its place until a path is back.
    pub fn end_request(&mut self, sample: SampleId, succeeded: bool, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        verbs.end_sample(sample, succeeded);
        self.requests_under_way -= 1;
        if matches!(self.plan.pace, Pace::Closed(_)) && verbs.date() < self.plan.load_until {
            // The path on which a part failed may be back by the time that the other parts end.
            if succeeded || self.paths.iter().all(|path| !path.failed) {
                self.request(verbs, waits);
            } else {
                self.idle_places += 1;
            }
        }
        self.finish_if_done(verbs, waits);
    }

    fn finish_if_done(&self, verbs: &Verbs, waits: &mut Waits<PeerTask>) {
        if self.requests_under_way > 0 || self.arrivals.next_at(&self.plan).is_some() {
            return;
        }
        let may_resume = self.idle_places > 0 && self.reconnecting > 0 && verbs.date() < self.plan.load_until;
        if !may_resume {
            waits.finish();
        } else if self.plan.load_until != Time::NEVER {
            waits.at(verbs.time_of(self.plan.load_until), PeerTask::Dated);
        }
    }

    /// Takes a path back into use, if the endpoint is the client's, and fills the places of a closed loop again.
    pub fn on_reconnection(&mut self, endpoint: u32, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        let Ok(index) = self.paths.binary_search_by_key(&endpoint, |path| path.endpoint) else { return };
        self.paths[index].failed = false;
        self.reconnecting -= 1;
        if verbs.date() < self.plan.load_until {
            for _ in 0..std::mem::take(&mut self.idle_places) {
                self.request(verbs, waits);
            }
        }
    }

    /// `None` if the endpoint is the target's, or has been given up.
    fn live_path(&mut self, endpoint: u32) -> Option<&mut Path> {
        let index = self.paths.binary_search_by_key(&endpoint, |path| path.endpoint).ok()?;
        Some(&mut self.paths[index]).filter(|path| !path.failed)
    }

    pub fn on_invitation(&mut self, endpoint: u32, command: Command, verbs: &mut Verbs) {
        if self.live_path(endpoint).is_some() {
            self.plan.exchange_of(command).supply(verbs, endpoint, command);
        }
    }

    pub fn on_answer(&mut self, endpoint: u32, command: Command, verbs: &Verbs, waits: &mut Waits<PeerTask>) {
        let Some(path) = self.live_path(endpoint) else { return };
        path.hear(verbs.now());
        let place = path.outstanding.iter().position(|known| *known == command);
        path.outstanding.remove(place.expect("only a command that was issued is answered"));
        waits.end_part(command.request, true);
    }

    /// Gives up a path, and issues its commands again on the others.
    pub fn on_failure(&mut self, endpoint: u32, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        let Some(path) = self.live_path(endpoint) else { return };
        path.failed = true;
        let Path { target, can_connect, .. } = *path;
        let commands = std::mem::take(&mut path.outstanding);
        if let Some(backoff) = self.plan.reconnect.filter(|_| can_connect) {
            verbs.reconnect(endpoint, backoff);
            self.reconnecting += 1;
        }
        verbs.record(Mark::LostConnection.key(self.plan.keys), true);
        for command in commands {
            self.issue(target, command, verbs, waits);
        }
    }

    /// When the first path that has been silent throughout a window will be given up.
    pub fn next_change(&self, watch: &Watch) -> Time {
        let silent = self.paths.iter().filter(|path| path.heard_at <= watch.since);
        silent.filter_map(|path| path.deadline(self.plan.timeout)).min().unwrap_or(Time::NEVER)
    }

    /// Those silences go on through a jump, and the requests that would have come in it are left out.
    pub fn skip(&mut self, jump: &Jump, verbs: &Verbs, waits: &mut Waits<PeerTask>) {
        if waits.cancel(|task| matches!(task, PeerTask::Arrive)) {
            let date = verbs.date() + (jump.first_wake() - jump.now);
            self.arrivals.pass_until(date, &self.plan, self.is_target);
            waits.at(jump.first_wake(), PeerTask::Arrive);
        }
        for path in self.paths.iter_mut().filter(|path| path.heard_at <= jump.since && !path.outstanding.is_empty()) {
            path.skipped_silence += jump.length;
        }
        self.watch_by(self.next_change(&Watch { since: jump.since, now: jump.now }), waits);
    }

    fn watch_by(&mut self, time: Time, waits: &mut Waits<PeerTask>) {
        if time < self.watch_at.unwrap_or(Time::NEVER) {
            self.watch_at = Some(time);
            waits.at(time, PeerTask::Watch);
        }
    }

    /// When it is the target's end that fails, silence is all that a client can know of it.
    pub fn watch(&mut self, verbs: &mut Verbs, waits: &mut Waits<PeerTask>) {
        // A timer cannot be cancelled, so one that an earlier one replaced still fires.
        if self.watch_at.take_if(|planned| *planned <= verbs.now()).is_none() {
            return;
        }
        for index in 0..self.paths.len() {
            let endpoint = self.paths[index].endpoint;
            match self.paths[index].deadline(self.plan.timeout) {
                Some(deadline) if deadline <= verbs.now() => self.on_failure(endpoint, verbs, waits),
                Some(deadline) => self.watch_by(deadline, waits),
                None => {}
            }
        }
    }
}

impl Plan {
    /// How many copies of a request stay on the client's own host, and how many go to others.
    pub(super) fn copies_of(&self, kind: Kind, client_is_target: bool) -> (u32, u32) {
        let copies = if kind == Kind::Read { 1 } else { self.copies };
        let local = u32::from(client_is_target && copies > 1 && self.keeps_a_copy);
        (local, copies - local)
    }
}
