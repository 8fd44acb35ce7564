"""What the scripts share."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCRIPTS, EXE = ("Scripts", ".exe") if sys.platform == "win32" else ("bin", "")


def run(*words: object, folder: Path = ROOT, **variables: str) -> None:
    """Ends the script if the command fails."""
    print("+", *words, flush=True)
    if status := subprocess.call(list(map(str, words)), cwd=folder, env=os.environ | variables):
        sys.exit(status)


def python_in(folder: Path) -> Path:
    """That of a virtual environment, which is made if it is not there."""
    if not (folder / SCRIPTS / f"pip{EXE}").exists():
        venv.create(folder, with_pip=True)
    return folder / SCRIPTS / f"python{EXE}"


def pip_install(python: Path, *what: object, **variables: str) -> None:
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *what, **variables)


def target_folder() -> Path:
    described = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT)
    return Path(json.loads(described)["target_directory"])
