"""Runs every test: Rust, Python, the notebooks and Dask. What Python needs is installed in .venv first."""

import tomllib

from steps import EXE, ROOT, pip_install, python_in, run, target_folder

settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
project, python = settings["project"], python_in(ROOT / ".venv")
needs = [*project["dependencies"], *project["optional-dependencies"]["dask"], *settings["dependency-groups"]["test"]]
# Not the package itself, which would take a release build. Its tests use the program that `cargo test` builds.
pip_install(python, *needs)
run(python, "-m", "ruff", "check")
run(python, "-m", "ruff", "format", "--check")
run(python, "-m", "mypy")
run("cargo", "test", "--workspace")
run(python, "-m", "pytest", RDMASIM=str(target_folder() / "debug" / f"rdmasim{EXE}"))
