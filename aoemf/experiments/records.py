"""Tables stored in a notebook's outputs, for sweeps and other pages to read."""

import json

import pandas as pd
from IPython.display import display
from nbformat import NotebookNode

RESULTS = "results"
RESULT_COLUMNS = ["line", "seed", "metric", "value"]


def record(name: str, table: pd.DataFrame) -> None:
    """Store ``table``, without its index, under ``name`` in the running notebook."""
    # Floats are stored as text: JSON has no infinity, and `to_json` rounds.
    floats = list(table.select_dtypes("floating"))
    text = table.astype(dict.fromkeys(floats, float)).astype(dict.fromkeys(floats, str))
    payload = json.loads(text.to_json(orient="split", index=False)) | {"floats": floats}
    display({"text/html": ""}, raw=True, metadata={"aoemf": {name: payload}})


def record_results(table: pd.DataFrame) -> None:
    """Store the results that a sweep gathers. Missing values are dropped; infinite ones are kept.

    Args:
        table: The columns ``line`` (the series' label) and ``seed``, and one for each metric.
    """
    tidy = table.melt(RESULT_COLUMNS[:2], var_name="metric").dropna(subset="value")
    record(RESULTS, tidy.astype({"line": str, "value": float}))


def recorded(notebook: NotebookNode, name: str) -> pd.DataFrame:
    """Return the rows that an executed ``notebook`` stored under ``name``; there may be none."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    payloads = [output.get("metadata", {}).get("aoemf", {}).get(name) for output in outputs]
    tables = [
        pd.DataFrame(payload["data"], columns=payload["columns"]).astype(
            dict.fromkeys(payload.get("floats", []), float)
        )
        for payload in filter(None, payloads)
    ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
