//! The command line. Each subcommand has a file that parses, calls and prints.

mod commands;
mod options;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// A packet-level simulator of lossless RDMA fabrics.
#[derive(Parser)]
#[command(name = "rdmasim", version, after_help = "Start with `rdmasim run incast`.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let status = Cli::parse().command.execute().unwrap_or_else(|error| {
        terminal::warn(format_args!("error: {error}"));
        commands::Status::BadInput
    });
    ExitCode::from(status as u8)
}
