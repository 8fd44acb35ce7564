"""A packet-level simulator of lossless RDMA fabrics.

Each function runs the command of the same name in the `rdmasim` program, which this package carries.

    import rdmasim
    result = rdmasim.run("incast", set={"traffic.incast.size": "1MB"})
    result.summary["fct_us"]["p99"]
"""

from ._commands import calibrate, check, compare, design, perftest, plan, run, sweep
from ._process import InputError
from ._results import Result, Run, load

__all__ = [
    "InputError",
    "Result",
    "Run",
    "calibrate",
    "check",
    "compare",
    "design",
    "load",
    "perftest",
    "plan",
    "run",
    "sweep",
]
