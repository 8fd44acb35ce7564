//! Standard output carries answers; standard error carries progress and warnings.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rdmasim_input::finding::Finding;
use rdmasim_input::output::interruption::{STOP, exit, set_aside};
use rdmasim_input::output::json;
use rdmasim_studies::pages::findings_in_brief;
use rdmasim_studies::store::{Runner, Store, Tally};

use crate::caller;
use crate::commands::Status;
use crate::options::Printing;

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl Display) {
    if let Err(error) = write!(std::io::stdout().lock(), "{text}")
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        warn(format_args!("error: cannot write to standard output: {error}"));
        std::process::exit(Status::BadInput as i32);
    }
}

pub fn warn(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

impl Printing {
    pub fn answer(self, document: &impl serde::Serialize, text: impl FnOnce() -> String) {
        if self.json {
            print(json(document));
        } else if !self.quiet {
            print(text());
        }
    }

    /// A missed requirement is an error of a kind, so it is given even where the answer for people is not.
    pub fn miss(self, line: impl Display) {
        if self.quiet || self.json {
            warn(line);
        }
    }

    /// Many of one kind take one line.
    pub fn findings(self, all: &[Finding]) {
        findings_in_brief(all).iter().for_each(|finding| self.note(finding));
    }

    pub fn note(self, line: impl Display) {
        if !self.quiet {
            warn(line);
        }
    }
}

/// A flag that Ctrl-C sets, or a caller that hangs up. A second Ctrl-C ends the process at once.
pub fn interruption() -> &'static AtomicBool {
    // Where no handler can be set, Ctrl-C keeps its usual meaning.
    let _ = ctrlc::set_handler(|| {
        if STOP.swap(true, Ordering::Relaxed) {
            exit(Status::Interrupted as i32);
        }
    });
    caller::stop_on_hang_up(&STOP);
    &STOP
}

/// For a command that has no partial result: Ctrl-C ends it, but not with only some of its files in place.
pub fn quit_on_interruption() {
    let _ = ctrlc::set_handler(|| exit(Status::Interrupted as i32));
}

/// Where the result that was meant for `folder` has been saved.
pub fn saved_in(folder: &Path) -> &Path {
    set_aside().map_or(folder, |aside| aside)
}

/// Shown on a terminal or told to a caller, and only once the work has proved to be long.
pub struct Progress {
    printing: Printing,
    bar: Option<ProgressBar>,
    /// When it may next be shown, if ever.
    due: Option<Mutex<Instant>>,
}

impl Progress {
    const STEPS: u64 = 1000;
    const SHOWN_AFTER: Duration = Duration::from_millis(500);
    const SHOWN_EVERY: Duration = Duration::from_millis(100);

    pub fn new(printing: Printing) -> Progress {
        let bar = (!printing.quiet && std::io::stderr().is_terminal()).then(|| {
            let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}  {eta} left")
                .expect("the template is valid");
            ProgressBar::with_draw_target(Some(Self::STEPS), ProgressDrawTarget::stderr()).with_style(style)
        });
        let is_wanted = bar.is_some() || (!printing.quiet && caller::is_present());
        Progress { printing, bar, due: is_wanted.then(|| Mutex::new(Instant::now() + Self::SHOWN_AFTER)) }
    }

    pub fn note(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| self.printing.note(line)),
            None => self.printing.note(line),
        }
    }

    pub fn show(&self, share: f64, message: impl FnOnce() -> String) {
        let due = self.due.as_ref().and_then(|due| due.try_lock().ok());
        let Some(mut due) = due.filter(|due| **due <= Instant::now()) else { return };
        *due = Instant::now() + Self::SHOWN_EVERY;
        let share = share.clamp(0.0, 1.0);
        let message = message();
        caller::tell_progress(share, &message);
        if let Some(bar) = &self.bar {
            bar.set_message(message);
            bar.set_position((share * Self::STEPS as f64) as u64);
        }
    }
}

/// Gives `work` a runner on the store of `folder`, which shows its progress and stops on Ctrl-C. If `work`
/// saves a partial result beside an earlier one, this says where.
pub fn with_runner<T>(folder: &Path, printing: Printing, work: impl FnOnce(&Runner) -> T) -> T {
    caller::tell_folder(folder);
    let progress = Progress::new(printing);
    let on_progress = &|Tally { done, total, share }| progress.show(share, || format!("{done} of {total} done"));
    let outcome = work(&Runner { store: &Store::within(folder), stop: interruption(), on_progress });
    drop(progress);
    if let Some(aside) = set_aside() {
        let earlier = folder.display();
        warn(format_args!(
            "Interrupted. {earlier} keeps its earlier result, and the partial one is in {}.",
            aside.display()
        ));
    }
    outcome
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
