"""The program's CSV files and lists as DataFrames."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

# A host may be called 007.
NAMES = ["candidate", "down", "dst", "error", "name", "node", "peer", "remedy", "src", "traffic"]
# The mark that keeps a spreadsheet from running a name as a formula.
GUARD = r"^'(?=[=+\-@\t])"
# Before 3.1, pandas rounds the last digit unless it is asked not to. Since then it warns of being asked.
EXACT: dict[str, Any] = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}


def read_csv(path: Path) -> pd.DataFrame:
    """Only a blank is missing, since `none` and `NA` can be settings and names. Every digit is kept."""
    table: pd.DataFrame = pd.read_csv(
        path,
        dtype=dict.fromkeys(NAMES, str),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
        **EXACT,
    )
    for name, column in table.items():
        if pd.api.types.infer_dtype(column, skipna=True) == "string":
            table[name] = column.str.replace(GUARD, "", regex=True)
    return table


def of_rows(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """What is nested gets a dotted name."""
    return pd.json_normalize([dict(row) for row in rows])


def of_comparison(path: Path) -> pd.DataFrame:
    """From a row for each figure to a row for each run, with the columns named as a sweep names them."""
    runs: dict[tuple[str, int], dict[str, Any]] = {}
    for row in read_csv(path).to_dict("records"):
        lead = {key: row[key] for key in ("candidate", "transport", "seed", "outcome")}
        metric = row["metric"] if pd.isna(row["traffic"]) else f"traffic.{row['traffic']}.{row['metric']}"
        runs.setdefault((row["candidate"], row["seed"]), lead)[metric] = row["value"]
    return pd.DataFrame(list(runs.values()))
