"""Each notebook runs from top to bottom, draws, and prints its answer."""

import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest

from support import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code), "clear its outputs before committing it"
    shutil.copytree(path.with_name("perftest"), "perftest")
    nbclient.execute(notebook, timeout=600)
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)
    answer = "".join(output.text for output in code[-1].outputs)
    assert any(letter.isdigit() for letter in answer)
    assert "nan" not in answer.split()
