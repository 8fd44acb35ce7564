"""Starts the program, passes on what it says, and stops it. `src/caller.rs` is the other side."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import IO

from ._progress import Progress

# Starts a line of standard error that is for this package, not for people.
NEWS = "\x1e"
ERROR = "error: "
RAN, MISSED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
# No wait is longer, since Windows delivers an interrupt only between waits.
POLL_SECONDS = 0.1
# For a program that has been asked to stop to save what it has.
GRACE_SECONDS = 5.0

if sys.platform == "win32":
    # Else each call from a program that has no console would open one.
    CREATION_FLAGS = subprocess.CREATE_NO_WINDOW
else:
    CREATION_FLAGS = 0


class InputError(ValueError):
    """What the command line refuses with exit status 2. The message is its own."""

    __module__ = "rdmasim"


@dataclass(frozen=True)
class Command:
    """The arguments, of which the first names the subcommand, and the text for standard input."""

    words: Sequence[str]
    text: str | None = None

    def plus(self, *words: str) -> "Command":
        return Command([self.words[0], *words, *self.words[1:]], self.text)


@cache
def _installed_program() -> str:
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("rdmasim") or []:
            if file.name in ("rdmasim", "rdmasim.exe") and Path(file.locate()).is_file():
                return str(file.locate())
    raise RuntimeError("cannot find the rdmasim program: install this package with pip, or set RDMASIM to its path")


def program() -> str:
    """The one that came with this package, unless the variable RDMASIM names another."""
    return os.environ.get("RDMASIM") or _installed_program()


def _feed_then_listen(child: "subprocess.Popen[bytes]", text: bytes, lines: "queue.Queue[str | None]") -> None:
    assert child.stdin is not None
    assert child.stderr is not None
    # The program may have refused its arguments already, or have been stopped.
    with suppress(OSError, ValueError):
        child.stdin.write(text)
        child.stdin.flush()
    with child.stderr:
        for line in child.stderr:
            lines.put(line.decode(errors="replace").rstrip("\r\n"))
    lines.put(None)


def _stop(child: "subprocess.Popen[bytes]") -> None:
    assert child.stdin is not None
    try:
        with suppress(OSError, subprocess.TimeoutExpired):
            child.stdin.close()
            child.wait(GRACE_SECONDS)
    finally:
        child.kill()
        child.wait()


def _follow(command: Command, output: IO[bytes], hear: Callable[[str], None], is_wanted: Callable[[], bool]) -> int:
    """Gives `hear` each line of standard error, and returns the exit status. Any exception stops the program."""
    text = b"" if command.text is None else command.text.encode() + b"\0"
    lines: queue.Queue[str | None] = queue.Queue()
    child = subprocess.Popen(
        [program(), *command.words],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.PIPE,
        env={**os.environ, "RDMASIM_CALLER": "python", "NO_COLOR": "1"},
        creationflags=CREATION_FLAGS,
    )
    try:
        threading.Thread(target=_feed_then_listen, args=(child, text, lines), daemon=True).start()
        while is_wanted():
            with suppress(queue.Empty):
                if (line := lines.get(timeout=POLL_SECONDS)) is None:
                    return child.wait()
                hear(line)
        raise RuntimeError("the run was cancelled")
    finally:
        _stop(child)


@dataclass
class Answer:
    """What a command printed, and the result folder if it has one."""

    output: IO[bytes]
    folder: Path | None = None


@contextmanager
def call(command: Command, *, is_wanted: Callable[[], bool] = lambda: True) -> Iterator[Answer]:
    """Runs a command to its end, or until `is_wanted` turns false. A missed requirement is a result."""
    errors: list[str] = []

    def hear(line: str) -> None:
        if line.startswith(NEWS):
            match json.loads(line.removeprefix(NEWS)):
                case {"folder": path}:
                    answer.folder = Path(path).absolute()
                case {"share": share, "message": message}:
                    progress.show(share, message)
        elif errors or line.startswith(ERROR):
            errors.append(line)
        else:
            progress.note(line)

    # A file, since the jobs of a sweep may not fit in memory.
    with tempfile.TemporaryFile() as output:
        answer = Answer(output)
        with Progress(command.words[0]) as progress:
            status = _follow(command, output, hear, is_wanted)
        if status == INTERRUPTED:
            raise KeyboardInterrupt
        if status == BAD_INPUT:
            raise InputError("\n".join(errors).removeprefix(ERROR))
        if status not in (RAN, MISSED):
            raise RuntimeError("\n".join([f"rdmasim ended with status {status}", *errors]))
        output.seek(0)
        yield answer


def printed_by(command: Command, *, is_wanted: Callable[[], bool] = lambda: True) -> str:
    with call(command, is_wanted=is_wanted) as answer:
        return answer.output.read().decode()


def folder_of(command: Command) -> Path:
    """Runs a command that writes a result folder."""
    with call(command) as answer:
        if answer.folder is None:
            raise RuntimeError(f"{program()} is not the program that goes with this package")
        return answer.folder
