//! A run: an engine, and the probes that watch it.

mod driver;
mod observations;

pub use observations::{ArrivedFlow, Observations, Outcome};

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arrivals::OpenLoop;
use crate::engine::{CriticalPath, Engine, Partition, Reference, Sharded};
use crate::nic::Host;
use crate::node::Node;
use crate::random::{Purpose, mix};
use crate::setup::{Limits, Load, Setup, World};
use crate::units::Time;
use driver::Driver;

/// No run goes on past this, 11 days, so that adding a timeout to a time cannot overflow.
pub const END_OF_TIME: Time = Time(1_000_000_000_000_000_000);

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub now: Time,
    pub delivered_bytes: u64,
    /// Whether a short cut has just been given up, and the run starts again.
    pub is_restart: bool,
}

impl Progress {
    pub const RESTART: Progress = Progress { now: Time::ZERO, delivered_bytes: 0, is_restart: true };

    pub fn at(now: Time, delivered_bytes: u64) -> Progress {
        Progress { now, delivered_bytes, is_restart: false }
    }
}

/// How a run is carried out. None of it changes a result, short of stopping the run.
pub struct Control<'a> {
    pub threads: usize,
    pub stop: &'a AtomicBool,
    pub on_progress: &'a (dyn Fn(Progress) + Sync),
}

/// Set by nobody.
static NEVER_STOP: AtomicBool = AtomicBool::new(false);

impl Control<'static> {
    /// On one thread, to the end, with no word of progress.
    pub const PLAIN: Control<'static> = Control { threads: 1, stop: &NEVER_STOP, on_progress: &|_| {} };
}

/// A run that is under way. Stepping, observing and cloning it change nothing of what it goes on to show.
pub struct Simulation<'w> {
    driver: Driver<'w, Sharded<'w>>,
    pool: Option<Arc<ThreadPool>>,
}

impl<'w> Simulation<'w> {
    pub fn new(world: &'w World, Load { programs, arrivals }: Load, limits: Limits, threads: usize) -> Self {
        let partition = Partition::for_speed(world, threads);
        let engine = Sharded::new(world, Node::builder(world, programs, true), &partition, tie_salt(world));
        Simulation { driver: Driver::new(engine, world, arrivals, limits), pool: thread_pool(&partition) }
    }

    /// Every event before this has been handled.
    pub fn now(&self) -> Time {
        self.driver.now()
    }

    /// Simulates up to `time`, unless the run ends sooner or a jump passes it. Returns how it ended, once it has.
    pub fn run_until(&mut self, time: Time, control: &Control) -> Option<&Outcome> {
        in_pool(self.pool.as_deref(), || self.driver.run_until(time, control));
        self.driver.outcome()
    }

    /// A copy that can go on by itself. `None` if a user's own controller in it cannot be copied.
    pub fn try_clone(&self) -> Option<Simulation<'w>> {
        self.driver.can_clone().then(|| Simulation { driver: self.driver.clone(), pool: self.pool.clone() })
    }

    /// What it has shown so far, as if it were interrupted now. It takes a copy, since reading a port resets its peak.
    pub fn observe(&self) -> Option<Observations> {
        let stopped = Control { stop: &AtomicBool::new(true), ..Control::PLAIN };
        Some(self.try_clone()?.finish(&stopped))
    }

    /// How the events so far have divided among its threads, of which there may be more than there are cores.
    pub fn critical_path(&self) -> CriticalPath {
        self.driver.engine().critical_path
    }

    /// Simulates the rest of the run.
    pub fn finish(mut self, control: &Control) -> Observations {
        in_pool(self.pool.as_deref(), || self.driver.finish(control))
    }
}

/// Simulates a whole run, and gives its world back.
pub fn simulate(setup: Setup, control: &Control) -> (World, Observations) {
    let Setup { world, load, limits } = setup;
    let observations = Simulation::new(&world, load, limits, control.threads).finish(control);
    (world, observations)
}

/// A way to run that exists to be compared with another.
pub enum Audit {
    /// Its devices also take no short cut.
    SingleHeap,
    /// Nodes with equal labels, each below the node count, form a shard. Without labels the usual shards are used.
    Sharded { labels: Option<Vec<usize>>, threads: usize },
}

/// Runs as [`simulate`] does, and also returns a digest of the events that each node handled.
pub fn audit(setup: Setup, how: &Audit) -> (Observations, Vec<u64>) {
    fn run<'w>(
        engine: impl Engine<'w>,
        world: &'w World,
        arrivals: Vec<OpenLoop>,
        limits: Limits,
    ) -> (Observations, Vec<u64>) {
        let mut driver = Driver::new(engine, world, arrivals, limits);
        let observations = driver.finish(&Control::PLAIN);
        (observations, driver.digests())
    }
    let Setup { ref world, load: Load { programs, arrivals }, limits } = setup;
    let nodes = Node::builder(world, programs, !matches!(how, Audit::SingleHeap));
    let partition = match how {
        Audit::SingleHeap => {
            let nodes = (0..world.nodes.len() as u32).map(nodes).collect();
            return run(Reference::new(nodes, tie_salt(world)), world, arrivals, limits);
        }
        Audit::Sharded { labels: None, threads } => Partition::for_speed(world, *threads),
        Audit::Sharded { labels: Some(labels), threads } => Partition::from_labels(world, labels, *threads),
    };
    let engine = Sharded::new(world, nodes, &partition, tie_salt(world)).audited();
    in_pool(thread_pool(&partition).as_deref(), || run(engine, world, arrivals, limits))
}

fn tie_salt(world: &World) -> u64 {
    mix([world.seed, Purpose::Ties as u64])
}

/// `None` if the calling thread does all the work.
fn thread_pool(partition: &Partition) -> Option<Arc<ThreadPool>> {
    let threads = Some(partition.thread_count()).filter(|threads| *threads > 1)?;
    ThreadPoolBuilder::new().num_threads(threads).build().ok().map(Arc::new)
}

fn in_pool<T: Send>(pool: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

pub(crate) fn hosts<'a, 'w: 'a>(engine: &'a impl Engine<'w>, world: &World) -> impl Iterator<Item = &'a Host<'w>> {
    (0..world.host_count() as u32).filter_map(move |id| match engine.node(id) {
        Node::Host(host) => Some(host),
        _ => None,
    })
}

pub(crate) fn host_mut<'a, 'w: 'a>(engine: &'a mut impl Engine<'w>, id: u32) -> &'a mut Host<'w> {
    let Node::Host(host) = engine.node_mut(id) else { unreachable!("hosts are numbered first") };
    host
}
