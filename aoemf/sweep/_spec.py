"""A sweep's YAML file, validated against its notebook before anything runs."""

import json
import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_jsonable_python

from aoemf._io.yaml_file import read_mapping
from aoemf.experiments.parameters import ScalarLoader, convert_parameter
from aoemf.experiments.records import RESULT_COLUMNS
from aoemf.sweep._signature import read_signature

MAX_POINTS = 10_000
RESERVED_NAMES = {*RESULT_COLUMNS, "notebook"} - {"seed"}  # a swept seed replaces that column


class _SpecFile(BaseModel, extra="forbid"):
    notebook: str
    grid: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]
    parameters: dict[str, Any] = {}


@dataclass(frozen=True)
class Spec:
    """A validated sweep, with values converted to the types of the notebook's parameters."""

    notebook: Path
    grid: dict[str, list[Any]]
    parameters: dict[str, Any]  # the same at every point

    @property
    def points(self) -> list[dict[str, Any]]:
        return [dict(zip(self.grid, v, strict=True)) for v in product(*self.grid.values())]

    def get_label(self, name: str, value: Any) -> Any:
        """Return a grid value for the results: as text, unless its column has one scalar type."""
        types = set(map(type, self.grid[name])) - {type(None)}
        if value is None or types <= {int, float} or types == {bool}:
            return value
        plain = to_jsonable_python(value)
        return plain if isinstance(plain, str) else json.dumps(plain)


def read_spec(path: Path) -> Spec:
    """Return the spec at ``path``, or raise one `ValueError` that lists its errors."""
    try:
        keys = read_mapping(path, ScalarLoader)
        file = _SpecFile(**{k: v for k, v in keys.items() if getattr(v, "value", v) is not None})
        notebook = _find_notebook(path.parent, file.notebook)
        signature = read_signature(notebook)
    except ValidationError as error:
        errors = [f"{'.'.join(map(str, e['loc']))!r}: {e['msg']}." for e in error.errors()]
        usage = "The keys are 'notebook', 'grid' (a list for each parameter) and 'parameters'."
        raise _make_validation_error(path, [*errors, usage]) from None
    except ValueError as error:
        raise _make_validation_error(path, [str(error)]) from None
    errors = []

    def convert(name: str, value: Any) -> Any:
        try:
            value = convert_parameter(name, value, signature.annotations)
        except ValueError as error:
            errors.append(str(error))
        if name in signature.conflicts:
            errors.append(f"`{signature.conflicts[name]}` would ignore the spec's {name!r}.")
        return value

    grid = {name: [convert(name, value) for value in values] for name, values in file.grid.items()}
    spec = Spec(notebook, grid, {k: convert(k, v) for k, v in file.parameters.items()})
    for name, values in grid.items():
        if len({spec.get_label(name, value) for value in values}) < len(values):
            errors.append(f"In 'grid', {name!r} has a value twice.")
        if name in spec.parameters:
            errors.append(f"{name!r} is in both 'grid' and 'parameters'.")
        if name in RESERVED_NAMES:
            errors.append(f"{name!r} cannot be swept: the results have a column of that name.")
    if (point_count := math.prod(map(len, grid.values()))) > MAX_POINTS:
        errors.append(f"The grid has {point_count:,} points; the limit is {MAX_POINTS:,}.")
    if errors:
        raise _make_validation_error(path, errors)
    return spec


def _find_notebook(spec_directory: Path, name: str) -> Path:
    for directory in (spec_directory, Path()):
        path = directory / Path(name).expanduser()
        if path.is_file() and path.suffix in (".py", ".md", ".ipynb"):
            return path.resolve()
    raise ValueError(f"There is no notebook {name} in the spec's directory or the current one.")


def _make_validation_error(path: Path, errors: list[str]) -> ValueError:
    return ValueError("\n- ".join([f"Nothing was run. In {path}:", *dict.fromkeys(errors)]))
