"""The notice on figures and tables whose results predate a change of behaviour."""

import pandas as pd

from aoemf.experiments.cache import stale_components
from aoemf.experiments.records import record

STALE = "stale"
_stale_results: dict[str, set[str]] = {}  # the changed components, by the command that refreshes


def mark_stale(command: str, components: set[str]) -> None:
    """Add the notice to every later figure and table of this page."""
    _stale_results.setdefault(command, set()).update(components)


def get_stale_notice() -> str:
    """Return the notice as plain text, or "" if this page has used no stale result so far.

    The notice is also recorded in the notebook, for other pages and ``make check-results``.
    """
    if stale_components:
        mark_stale("make results", stale_components)
    rows = [(command, name) for command, names in _stale_results.items() for name in sorted(names)]
    if not rows:
        return ""
    record(STALE, pd.DataFrame(rows, columns=["command", "component"]))
    components = ", ".join(sorted({name for _, name in rows}))
    return (
        f"Stale: this page uses results computed before a change to {components}. "
        f"To refresh them, run {'; '.join(_stale_results)}."
    )
