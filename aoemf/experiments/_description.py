"""A canonical description of a call's arguments, independent of module and parameter names."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aoemf.experiments._digests import compute_digest, hash_source, is_project_module
from aoemf.methods import METHOD_MODULES, Method, method_named

MAX_INLINE_SIZE = 10_000  # a larger array counts as data


class Description:
    """Serializes values identically in every process, and collects what they depend on."""

    def __init__(self, digests: dict[int, tuple[Any, str]] | None = None) -> None:
        self.components: list[Any] = []  # methods and dataclass instances
        self.data: list[str] = []  # digests of files, large arrays and the user's source
        self.code: list[Any] = []  # functions and classes
        self._digests = {} if digests is None else digests  # by id: calls share arrays and files

    def describe(self, value: Any, named: bool = True) -> str:
        """Return the text of ``value``; without ``named``, project functions are anonymous."""
        is_large = isinstance(value, np.ndarray) and value.size > MAX_INLINE_SIZE
        if is_large or isinstance(value, Path | bytes):
            if id(value) not in self._digests:
                content = (
                    f"{value.dtype}{value.shape}".encode() + value.tobytes() if is_large else value
                )
                content = content.read_bytes() if isinstance(content, Path) else content
                self._digests[id(value)] = value, compute_digest(content)
            return self._add_data(self._digests[id(value)][1])
        if isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value):  # a file's SHA-256
            return self._add_data(compute_digest(value))
        if isinstance(value, np.ndarray | np.generic):
            if id(value) not in self._digests:
                self._digests[id(value)] = value, self.describe(value.tolist())
            return self._digests[id(value)][1]
        if isinstance(value, partial):
            return self.describe(value.func, named) + self.describe([value.args, value.keywords])
        if inspect.ismethod(value):
            return self.describe(value.__func__, named) + self.describe(value.__self__)
        if inspect.isfunction(value) or inspect.isclass(value):
            return self._describe_code(value, named)
        if isinstance(value, Method):
            return self._describe_method(value)
        if dataclasses.is_dataclass(value):
            self.components.append(value)
            fields = [field for field in dataclasses.fields(value) if field.compare]
            values = ((getattr(value, field.name), field.default) for field in fields)
            return self.describe(type(value)) + self._describe_positional(values)
        if isinstance(value, dict):
            return self.describe(sorted(value.items()))
        if isinstance(value, list | tuple | range):
            return f"[{','.join(map(self.describe, value))}]"
        if isinstance(value, float):
            return f"{value:.14g}"  # the last bits of a computed grid vary between machines
        if value is None or isinstance(value, int | str):
            return repr(value)
        raise TypeError(f"A {type(value).__name__} cannot be part of a cache key.")

    def describe_arguments(self, function: Callable, arguments: dict[str, Any]) -> str:
        signature = inspect.signature(function)
        bound = signature.bind(**arguments)
        bound.apply_defaults()
        defaults = (parameter.default for parameter in signature.parameters.values())
        return self._describe_positional(zip(bound.arguments.values(), defaults, strict=True))

    def _describe_positional(self, values: Iterable[tuple[Any, Any]]) -> str:
        """Omit trailing values at a falsy default, so that a new option keeps the old keys."""
        pairs = list(values)
        while pairs and pairs[-1][1] in (None, 0, "", ()):
            if Description().describe(pairs[-1][0]) != Description().describe(pairs[-1][1]):
                break
            pairs.pop()
        return self.describe([value for value, _ in pairs])

    def _describe_code(self, value: Any, named: bool) -> str:
        if "<" in value.__qualname__:
            raise TypeError(
                f"{value.__qualname__} cannot be part of a cache key: a lambda, closure or local "
                "class has no unique name. Use a module-level function, or a functools.partial."
            )
        self.code.append(value)
        if is_project_module(value.__module__):
            return vars(value).get("cache_name", value.__name__) if named else "function"
        return value.__qualname__ + self._add_data(hash_source(value.__module__))

    def _describe_method(self, method: Method) -> str:
        """Describe a method by its name, and by the fields that are not that name's defaults."""
        self.components.append(method)
        base = method_named(method.name) if method.name in METHOD_MODULES else None
        changes = [
            f"{field.name}={self.describe(getattr(method, field.name), named=base is not None)}"
            for field in dataclasses.fields(method)
            if field.name != "name"
            and getattr(method, field.name) != getattr(base, field.name, field.default)
        ]
        return f"{method.name}[{','.join(sorted(changes))}]"

    def _add_data(self, digest: str) -> str:
        self.data.append(digest)
        return "data"
