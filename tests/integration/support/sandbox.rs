//! Runs the binary in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{files_in, fixture};

pub struct Sandbox(tempfile::TempDir);

/// Wherever a method takes a `line`, it is the arguments, separated by spaces.
impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Sandbox {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Copies in all that a folder of `fixtures/` holds.
    pub fn with_fixtures(folder: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        for name in files_in(&fixture(folder)) {
            sandbox.write(&name, fs::read(fixture(folder).join(&name)).unwrap());
        }
        sandbox
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// One column of a CSV file.
    pub fn column(&self, name: &str, heading: &str) -> Vec<String> {
        let mut reader = csv::Reader::from_path(self.path(name)).unwrap();
        let column = reader.headers().unwrap().iter().position(|found| found == heading).expect("no such column");
        reader.records().map(|row| row.unwrap()[column].to_owned()).collect()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rdmasim"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    /// Standard output and standard error.
    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> [String; 2] {
        let output = self.command(line).output().unwrap();
        let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "rdmasim {line}\n{}", printed[1]);
        printed
    }

    /// What a command that succeeds prints.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let [answer, _] = self.exits(0, line);
        answer
    }

    /// The commands that `--help` lists, but for `help` itself.
    pub fn commands(&self) -> Vec<String> {
        let help = self.ok("--help");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        names.filter(|name| *name != "help").map(String::from).collect()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// The command must exit 2, with no answer, and with each of `phrases` in its error.
    #[track_caller]
    pub fn refuses(&self, line: &str, phrases: &[&str]) {
        let [answer, error] = self.exits(2, line);
        assert_eq!(answer, "");
        for phrase in phrases {
            assert!(error.contains(phrase), "no `{phrase}` in:\n{error}");
        }
    }
}
