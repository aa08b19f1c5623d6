"""Digests of text, data and source files."""

import hashlib
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from aoemf.experiments._paths import BOOK

PROJECT_PACKAGES = ("aoemf", "aoemf_book")


def compute_digest(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[
        :16
    ]


def is_project_module(module: str) -> bool:
    return module.partition(".")[0] in PROJECT_PACKAGES


@cache
def hash_source(module: str) -> str:
    """Hash the source of a project module's whole package, or the file of any other module."""
    if is_project_module(module) and module not in PROJECT_PACKAGES:
        return hash_source(module.partition(".")[0])
    spec = None if module == "__main__" else find_spec(module)
    if spec is None or spec.origin is None:
        raise ValueError(f"Cached code must be defined in an importable file, not in {module}.")
    path = Path(spec.origin)
    paths = sorted(path.parent.rglob("*.py")) if module in PROJECT_PACKAGES else [path]
    return compute_digest(b"".join(path.read_bytes() for path in paths))


@cache
def compute_stamp() -> str:
    """Hash the project's source, the book's data files and the installed libraries' versions."""
    data = [compute_digest(path.read_bytes()) for path in sorted(BOOK.glob("data/**/*.*"))]
    versions = sorted({f"{package.name} {package.version}" for package in distributions()})
    return compute_digest(repr([_SOURCE_AT_IMPORT, data, versions]))


# Hashed at import, so that an edit during a long process is not attributed to the loaded code.
_SOURCE_AT_IMPORT = [hash_source(package) for package in PROJECT_PACKAGES if find_spec(package)]
