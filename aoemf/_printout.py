"""A recommendation as text and as HTML."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from aoemf._state import StudyState
    from aoemf.recommendation import Recommendation


def count_decimals(width: float) -> int:
    """Return the number of decimals that shows an interval of this width, at any scale."""
    return int(np.clip(2 - np.log10(width + 1e-12) // 1, 0, 12)) if width > 1e-9 else 4


def _format_estimate(mean: float, low: float, high: float, sign: str = "") -> str:
    spec = f"{sign}.{count_decimals(high - low)}f"
    return f"{mean:{spec}} (95%: {low:{spec}} to {high:{spec}})"


def describe_unused_rows(state: "StudyState") -> str:
    return "; ".join(f"{count:,}, as {reason}" for reason, count in state.unused_rows.items())


def list_facts(best: "Recommendation", state: "StudyState", merged_count: int) -> dict[str, str]:
    low, high = best.interval
    merged = f", counting {merged_count + 1:,} identical policies as one" if merged_count else ""
    facts = {
        "Best so far": str(best.candidate),
        "Metric": _format_estimate(best.mean, low, high),
        "Probability of being best": f"{best.p_best:.1%}{merged}",
        "Expected loss from stopping": f"{best.expected_loss:.{count_decimals(high - low)}f}",
        "Clear winner": "yes" if best.clear_winner else "no",
    }
    if best.lift is not None and best.lift_interval is not None:
        facts["Lift over the control"] = _format_estimate(best.lift, *best.lift_interval, "+")
    for name, bound, limit, mean, low, high, probability in best.guardrails.itertuples():
        estimate = _format_estimate(mean, low, high, "+" if bound.endswith("_lift") else "")
        facts[f"Guardrail {name}, {bound} {limit:g}"] = (
            f"{estimate}, met with probability {probability:.1%}"
        )
    facts["Decision"] = f"{best.decision}: {best.reason}"
    records = [record for record in state.journal.records if record.has_results]
    if fallback_count := sum(record.rows.fallback_count for record in records if record.rows):
        facts["Users with a fallback action"] = f"{fallback_count:,}"
    if state.unused_rows:
        facts["Unused historical rows"] = describe_unused_rows(state)
    return facts


def render_html(facts: dict[str, str]) -> str:
    cell = '<{0} style="text-align:left">{1}</{0}>'.format
    rows = (cell("th", escape(name)) + cell("td", escape(text)) for name, text in facts.items())
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
