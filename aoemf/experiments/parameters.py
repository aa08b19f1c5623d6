"""Converts a notebook's parameters to their annotated types."""

import ast
import re
from difflib import get_close_matches
from itertools import cycle
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

INJECTED_HEADER = "# Parameters"  # the first line of the cell that papermill injects
YAML_TAG = "tag:yaml.org,2002:"
# YAML 1.1 reads 010 as 8 and 12:30 as 750. The 000 of "[1,000]" matches too.
AMBIGUOUS_NUMBER = re.compile(r"[-+]?(0[\d_]+|.*:.*)")


class Scalar(str):
    """An unquoted YAML scalar as written. ``value`` is the null, boolean or number it denotes."""

    value: Any


class ScalarLoader(yaml.SafeLoader):
    """Loads nulls, booleans and numbers as `Scalar`, so that an annotation can decide the type."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.removeprefix(YAML_TAG)
        if kind in ("timestamp", "value"):
            return node.value
        if kind not in ("null", "bool", "int", "float"):
            return super().construct_object(node, deep)
        scalar = Scalar(node.value)
        scalar.value = super().construct_object(node, deep)
        return scalar


# YAML 1.1 reads 1e4 as text.
ScalarLoader.add_implicit_resolver(
    f"{YAML_TAG}float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), None
)


def check_parameters(namespace: dict[str, Any]) -> None:
    """Convert each parameter in place to its annotated type, and reject unknown names.

    A notebook's parameters cell annotates every name. The next cell calls
    ``check_parameters(globals())``, and derived values come after that.

    Args:
        namespace: The notebook's globals.

    Raises:
        ValueError: An injected name has no annotation, or a value does not fit its annotation.
    """
    annotations = get_annotations(namespace)
    for name in [*_find_injected_names(namespace.get("In", [])[:-1]), *annotations]:
        namespace[name] = convert_parameter(name, namespace[name], annotations)


def get_annotations(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return the annotations of a namespace's variables, with those given as text evaluated."""
    holder = SimpleNamespace(__annotations__=namespace.get("__annotations__", {}))
    return get_type_hints(holder, namespace, include_extras=True)


def convert_parameter(name: str, value: Any, annotations: dict[str, Any]) -> Any:
    """Return ``value`` as the type ``annotations[name]``. A converted value converts to itself."""
    if name not in annotations:
        matches = ", ".join(get_close_matches(name, annotations) or annotations)
        hint = f"Did you mean: {matches}?" if matches else "Parameters need type annotations."
        raise ValueError(f"This notebook has no parameter {name!r}. {hint}")
    annotation = annotations[name]
    try:
        return TypeAdapter(annotation).validate_python(_resolve_scalars(value, annotation))
    except (ValidationError, yaml.YAMLError):
        expected = annotation.__name__ if type(annotation) is type else annotation
        is_parsed = annotation is str and isinstance(value, int | float)
        hint = " Pass text to papermill with -r, not -p." if is_parsed else ""
        raise ValueError(f"Parameter {name!r} must be {expected}, not {value!r}.{hint}") from None


def _resolve_scalars(value: Any, annotation: Any) -> Any:
    """Replace each `Scalar` by its value if the annotation accepts that, or else by its text."""
    if type(value) is str and not _is_valid(value, annotation):  # as from -p sizes '[1, 2]'
        value = yaml.load(value, ScalarLoader)
    if isinstance(value, Scalar):
        if AMBIGUOUS_NUMBER.fullmatch(value):
            return TypeAdapter(annotation).validate_python(str(value), strict=True)
        is_boolean = isinstance(value.value, bool)  # in lax mode, a boolean passes as a number
        return value.value if _is_valid(value.value, annotation, is_boolean) else str(value)
    if isinstance(value, list):
        return list(map(_resolve_scalars, value, cycle(_get_item_types(annotation))))
    if isinstance(value, dict):
        types = _get_item_types(annotation)
        return {
            _resolve_scalars(k, types[0]): _resolve_scalars(v, types[-1]) for k, v in value.items()
        }
    return value


def _get_item_types(annotation: Any) -> list[Any]:
    """Return the type arguments of a container, which may be one member of a union."""
    arguments = [argument for argument in get_args(annotation) if argument is not ...]
    if get_origin(annotation) in (Annotated, Union, UnionType):
        generics = (a for a in arguments if get_origin(a) not in (None, Literal))
        return _get_item_types(next(generics, Any))
    return arguments or [Any]


def _is_valid(value: Any, annotation: Any, strict: bool = False) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value, strict=strict)
    except ValidationError:
        return False
    return True


def _find_injected_names(cells: list[str]) -> list[str]:
    return [
        ast.unparse(statement.targets[0])
        for cell in cells
        if cell.startswith(INJECTED_HEADER)
        for statement in ast.parse(cell).body
        if isinstance(statement, ast.Assign)
    ]
