//! Arguments that several subcommands share.

use std::path::PathBuf;

use rdmasim_input::Result;
use rdmasim_run::perftest::Bench;
use rdmasim_run::{open_scenario, scenario_from_text};
use rdmasim_scenario::Source;

#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// A TOML file, a result folder, the name of a built-in example, or - for standard input
    scenario: PathBuf,
    /// Changes one key, such as traffic.NAME.size=1MB; an empty value removes it
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Replaces the scenario's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl ScenarioArgs {
    /// What was named, unless a flag changes it.
    pub fn unchanged(&self) -> Option<&std::path::Path> {
        (self.set.is_empty() && self.seed.is_none()).then_some(&self.scenario)
    }

    pub fn open(&self) -> Result<Source> {
        let mut source = match self.scenario.to_str() {
            Some("-") => scenario_from_text("scenario", &crate::caller::read_input("scenario")?.text)?,
            _ => open_scenario(&self.scenario)?,
        };
        let seed = self.seed.map(|seed| format!("seed={seed}"));
        self.set.iter().chain(&seed).try_for_each(|setting| source.set(setting))?;
        Ok(source)
    }

    /// These arguments, for a shell.
    pub fn as_typed(&self) -> String {
        let quoted = |word: &str| {
            let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "._-=/,%".contains(letter));
            if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
        };
        let settings = self.set.iter().map(|setting| format!(" --set {}", quoted(setting)));
        let flags: String = settings.chain(self.seed.map(|seed| format!(" --seed {seed}"))).collect();
        quoted(&self.scenario.to_string_lossy()) + &flags
    }
}

#[derive(clap::Args)]
pub struct Seeds {
    /// How many seeds to run, from the scenario's own upwards
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    seeds: u32,
}

impl Seeds {
    pub fn count(&self) -> usize {
        self.seeds as usize
    }
}

#[derive(clap::Args)]
pub struct Ends {
    /// The client [default: the first host]
    #[arg(long, value_name = "HOST")]
    from: Option<String>,
    /// The server [default: the second host]
    #[arg(long, value_name = "HOST")]
    to: Option<String>,
}

impl Ends {
    pub fn names_a_host(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    pub fn bench(&self, source: &Source) -> Result<Bench> {
        Bench::new(source, [self.from.as_deref(), self.to.as_deref()])
    }

    pub fn bench_to(&self, source: &Source, server: &str) -> Result<Bench> {
        Bench::new(source, [self.from.as_deref(), Some(server)])
    }
}

#[derive(clap::Args)]
pub struct ResultFolder {
    /// The result folder [default: a new one under results/]
    #[arg(long, value_name = "PATH")]
    pub out: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Threads {
    /// How many threads to use; no result depends on it [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }

    /// Runs `work` with rayon held to this many threads. This thread is one of them, so that the memory which it has
    /// freed is used again.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        // A thread can join only one pool, so that pool must serve every later call too.
        static POOL: std::sync::OnceLock<Option<rayon::ThreadPool>> = std::sync::OnceLock::new();
        let build = || rayon::ThreadPoolBuilder::new().num_threads(self.count()).use_current_thread().build().ok();
        match POOL.get_or_init(build) {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

#[test]
fn every_piece_of_work_has_all_the_threads() {
    let threads = Threads { threads: Some(3) };
    assert_eq!([(); 2].map(|()| threads.install(rayon::current_num_threads)), [3, 3]);
}

#[derive(clap::Args, Clone, Copy)]
pub struct Printing {
    /// Prints one JSON document, and nothing else, on standard output
    #[arg(long)]
    pub json: bool,
    /// Prints only errors, and what --json asks for
    #[arg(long)]
    pub quiet: bool,
}
