"""Pick the best of thousands of candidate models with few live users."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aoemf.study import Recommendation, Study, TableError, Trial

__all__ = ["Recommendation", "Study", "TableError", "Trial"]


def __getattr__(name: str) -> Any:
    """Import pandas on first use, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("aoemf.study"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
