//! The flow file of the HPCC ns-3 simulator. Its first line's count rules: what follows that many flows is not read.

use rdmasim_topologies::text::TextFile;

use super::FlowReader;
use crate::Result;
use crate::scenario::values::SECOND;

pub(super) fn read(file: &TextFile, reader: &mut FlowReader) -> Result<()> {
    let mut lines = file.records();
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
    Ok(())
}
