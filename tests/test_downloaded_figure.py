"""The notebook that a reader downloads from the page of Figure 2."""

import base64
import io
import re

import nbformat
import pandas as pd
import yaml

from aoemf._notebooks import execute
from aoemf_book.paths import BOOK
from aoemf_book.tooling.staging import execute_page

SMALL = {
    "table_seed": 46,
    "grid": 5,
    "repeats": 2,
    "budget": 600,
    "methods": ["aoe"],
    "variants": [],
}


def read_figure_csv(notebook, number):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    [encoded] = re.findall(
        f'download="figure-{number}.csv" href="data:text/csv;base64,(.*?)"', html
    )
    return pd.read_csv(io.BytesIO(base64.b64decode(encoded)))


def test_downloaded_notebook_makes_its_figure_and_obeys_an_edit(tmp_path):
    variant = yaml.safe_load((BOOK / "_variants.yml").read_bytes())["high_bias"]
    notebook = execute_page(BOOK, variant["notebook"], variant["parameters"] | SMALL)
    assert read_figure_csv(notebook, 2)["users"].max() == 600

    [cell] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    assert "inducing_points: int = 5" in cell.source
    cell.source = cell.source.replace("budget: int = 600", "budget: int = 800")
    nbformat.write(notebook, tmp_path / "high_bias.ipynb")
    assert read_figure_csv(execute(tmp_path / "high_bias.ipynb", {}), 2)["users"].max() == 800
