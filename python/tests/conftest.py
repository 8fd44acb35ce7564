"""Tests run in an empty folder, on the program that RDMASIM names or else the one that `cargo test` builds."""

import os
import signal
import sys
from pathlib import Path

import pytest

from support import ROOT

os.environ.setdefault("RDMASIM", str(ROOT / "target/debug" / ("rdmasim.exe" if sys.platform == "win32" else "rdmasim")))
# For the kernels, schedulers and workers that tests start.
os.environ["PYTHONPATH"] = str(ROOT / "python")
# A shell's background job starts with interrupts ignored, and a test of them would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
