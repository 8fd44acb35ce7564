//! The flow file of the HPCC ns-3 simulator. Its first line's count rules: what follows that many flows is not read.

use rdmasim_topologies::import::NoteKind;
use rdmasim_topologies::text::{Line, TextFile};

use super::FlowReader;
use crate::Result;
use crate::scenario::values::SECOND;

/// Those from the first that could be the count: a title has words and no separator.
pub(super) fn records(file: &TextFile) -> impl Iterator<Item = Line<'_>> {
    file.records().skip_while(|line| !line.text.starts_with(char::is_numeric) && !line.text.contains([',', ';', '\t']))
}

pub(super) fn read(file: &TextFile, reader: &mut FlowReader) -> Result<()> {
    let mut lines = records(file);
    let Some(header) = lines.next() else { return Ok(()) };
    let count = header.parse(header.text, "count")?;
    reader.expect(header, count)?;
    for found in 0..count {
        let line = lines.next().ok_or_else(|| {
            file.error(format!("the file ends after {found} of its {count} flows"))
                .fix("check that it was copied whole")
        })?;
        let [source, destination, priority, port, size, start] =
            line.words("SRC DST PRIORITY DPORT BYTES START_SECONDS")?;
        let (bytes, start) = (line.parse(size, "size")?, FlowReader::number(line, start, SECOND, "start time")?);
        let demand = reader.push(line, [source, destination], bytes, start)?;
        demand.priority = Some(FlowReader::priority(line, priority)?);
        demand.udp_port = Some(line.parse(port, "UDP port")?);
    }
    match lines.count() {
        0 => {}
        rest => reader.note(NoteKind::LeftOut, format!("{rest} line(s) after the {count} flows that the first counts")),
    }
    Ok(())
}
