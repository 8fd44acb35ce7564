//! An htsim connection matrix. Starts are in picoseconds.

use rdmasim_topologies::text::{Line, TextFile};

use super::FlowReader;
use crate::{InputError, Result};

fn keyword(line: Line) -> String {
    line.text.split_whitespace().next().unwrap_or("").to_lowercase()
}

pub(super) fn is_header(line: Line) -> bool {
    keyword(line) == "connections" && line.words::<2>("").is_ok_and(|words| words[1].parse::<u64>().is_ok())
}

fn unsupported(line: Line, what: &str) -> InputError {
    line.error(format!("{what} are not supported"))
        .fix("use a matrix in which every flow has a `start`, and no link fails")
}

pub(super) fn read(file: &TextFile, reader: &mut FlowReader) -> Result<()> {
    let mut declared = 0;
    for line in file.records() {
        if let Some((source, rest)) = line.text.split_once("->") {
            flow(line, source.trim(), rest, reader)?;
            continue;
        }
        let count = || line.words::<2>("KEYWORD COUNT").and_then(|words| line.parse::<u64>(words[1], "count"));
        match keyword(line).as_str() {
            "nodes" if count()? > reader.wiring.host_count().into() => {
                let cause =
                    format!("this matrix is for {} hosts, and the fabric has {}", count()?, reader.wiring.host_count());
                return Err(line.error(cause).fix("use a larger topology"));
            }
            "nodes" => {}
            "connections" => {
                declared = count()?;
                reader.expect(line, declared)?;
            }
            "triggers" | "failures" if count()? == 0 => {}
            "triggers" | "trigger" => return Err(unsupported(line, "triggers")),
            "failures" | "failure" => return Err(unsupported(line, "failures")),
            _ => {
                return Err(line.error("this is neither a header nor a flow").fix("write `0->1 start 0 size 2000000`"));
            }
        }
    }
    if reader.demands.len() as u64 != declared {
        let cause = format!("the header promises {declared} connections, and the file has {}", reader.demands.len());
        return Err(file.error(cause).fix("check that it was copied whole"));
    }
    Ok(())
}

fn flow(line: Line, source: &str, rest: &str, reader: &mut FlowReader) -> Result<()> {
    let mut words = rest.split_whitespace();
    let destination = words.next().unwrap_or("");
    let (mut size, mut start) = (None, 0);
    while let Some(key) = words.next() {
        let value = words.next().ok_or_else(|| line.error(format!("`{key}` has no value")))?;
        match key.to_lowercase().as_str() {
            "size" => size = Some(line.parse(value, "size")?),
            "start" => start = FlowReader::number(line, value, 1, "start time")?,
            // Neither means anything to htsim's RoCE model, beyond feeding its hash.
            "id" | "prio" => {}
            "trigger" | "send_done_trigger" | "recv_done_trigger" => return Err(unsupported(line, "triggers")),
            _ => return Err(line.place(InputError::unknown("keyword", key, ["id", "start", "size", "prio"]))),
        }
    }
    let size = size.ok_or_else(|| line.error("this flow has no size").fix("add `size BYTES`"))?;
    reader.push(line, [source, destination], size, start).map(|_| ())
}
