//! Keys for traffic.

use rdmasim_sim::transport::MAX_MESSAGE;

use super::Transport;
use crate::scenario::Selection;
use crate::scenario::section::section;
use crate::scenario::values::*;

keywords!(Pattern {
    Incast = "incast",
    Pairs = "pairs",
    Permutation = "permutation",
    Poisson = "poisson",
    File = "file",
});
keywords!(OperationKind { Write = "write", Read = "read", Send = "send", });

section! {
    /// Each flow has a queue pair of its own.
    Traffic {
        /// For results and `--set`. Default: the pattern.
        name: Text,
        /// `incast`: every `from` to the one `to`. `pairs`: the nth `from` to the nth `to`. `permutation`: each of
        /// `hosts` to one other. `poisson`: random arrivals from each `from` to any other `to`. `file`: the flows in `path`.
        pattern: Pattern,
        /// If false, there are no such flows.
        enabled: Flag = "true",
        /// Ethernet transports may share a fabric. Default: the scenario's.
        transport: Transport,
        /// The senders. Default for `poisson`: all.
        from: Selection,
        /// The receivers. Default for `poisson`: all.
        to: Selection,
        /// For `permutation`. Default: all.
        hosts: Selection,
        /// Payload of each flow. Without it the flow streams until `duration`.
        size: Bytes<1, LARGEST_FLOW>,
        /// For `poisson`: a file with a distribution of sizes, in place of `size`.
        sizes: Text,
        /// For `poisson`: each sender's offered payload, as a share of its link or as a rate.
        load: Either<Number<100>, BitRate<1>>,
        /// For `poisson`: how many flows arrive together. The load stays the same. Default: 1.
        burst: Whole<1, 1_000_000>,
        /// For `poisson`: when arrivals stop. Default: `duration`.
        until: Duration,
        /// For `file`: a CSV, an htsim matrix or an HPCC ns-3 flow file.
        path: Text,
        /// For `file`: the time in the file that counts as zero. Default: 2 s for an HPCC flow file, else 0.
        origin: Duration,
        /// When the flows, the arrivals or the file's times begin.
        start: Duration = "\"0s\"",
        /// Default: the file's own for each flow, else 0 for kernel TCP, else the first of `pfc.priorities`, even when
        /// PFC is off.
        priority: Priority,
        /// Marks packets with this, in place of `priority`.
        dscp: Dscp,
        /// Payload always moves from `from` to `to`, so a read is issued by `to`. Default: `write`.
        operation: OperationKind,
        /// A cap on each flow's payload rate.
        max_rate: BitRate,
        /// Cuts each flow into messages of this size. Default: one message, or as few as the 1 GiB limit allows.
        message: Bytes<1, { MAX_MESSAGE as u64 }>,
        /// Messages outstanding on each flow. Default: 128 with `message`, else 2.
        depth: Whole<1, 65_536>,
    }
}
