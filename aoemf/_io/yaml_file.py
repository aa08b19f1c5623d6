"""A YAML file of named settings."""

from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from aoemf._data.normalization import normalize_name
from aoemf._io.csv_file import decode_text


def read_mapping(path: Path, loader: Any) -> dict[str, Any]:
    """Parse ``path`` with a PyYAML ``loader`` class, and normalise the top-level names."""

    class UniqueKeyLoader(loader):
        """PyYAML keeps the last of two equal keys, which silently drops the first."""

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
            _reject_duplicates([str(key.value) for key, _ in node.value])
            return super().construct_mapping(node, deep)

    try:
        mapping = yaml.load(decode_text(path.read_bytes()), UniqueKeyLoader) or {}
        if not isinstance(mapping, dict):
            raise ValueError("it must hold lines of the form 'name: value'.")
        names = [normalize_name(name) for name in mapping]
        _reject_duplicates(names)
    except yaml.YAMLError as error:
        raise ValueError(f"{path.name} is not valid YAML: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from None
    return dict(zip(names, mapping.values(), strict=True))


def _reject_duplicates(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name!r} is there twice. Keep one.")
