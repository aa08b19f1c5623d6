"""Assembles the report and writes its files."""

from os import PathLike
from pathlib import Path

from aoemf._config import parse_positive_integer
from aoemf._data.journal import Trial
from aoemf._io.atomic_write import atomic_path
from aoemf._threads import limit_blas_threads
from aoemf.recommendation import Recommendation
from aoemf.report import sections
from aoemf.report._html import Markup, render_element, render_section, render_table
from aoemf.report._next_trials import format_new_rows, plan_trials
from aoemf.study import Study

PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">{title}
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em;
  overflow-wrap: break-word; }}
h2 {{ font-size: 1.2em; margin: 1.6em 0 .3em; }}
table {{ border-collapse: collapse; margin: .5em 0; }}
th, td {{ text-align: left; padding: .3em 1.2em .3em 0; border-bottom: 1px solid #ddd; }}
td:first-child {{ min-width: 5.6em; }} td:has(svg) {{ width: 22%; }}
small, .note {{ color: #555; font-size: .85em; }}
pre {{ background: #f4f4f4; padding: .7em; overflow-x: auto; }}
@media (max-width: 600px) {{ table {{ font-size: .78em; }} th, td {{ padding-right: .6em; }}
  th {{ font-size: .85em; }} small {{ display: block; white-space: normal !important; }} }}
</style></head><body>
{body}
</body></html>
"""


def render_report(study: Study) -> str:
    """Return the report on ``study`` as an HTML fragment, without the next trials.

    Args:
        study: The study, which does not change.
    """
    return _render_results(study, study.recommend() if study.has_results else None)


@limit_blas_threads()
def write_report(
    directory: str | PathLike[str],
    output_path: str | PathLike[str] | None = None,
    period: str | None = None,
    trial_count: int | None = None,
) -> str:
    """Write one self-contained HTML page on a study, and for a targeted one the next allocation.

    Args:
        directory: Holds the study's tables and study.yml, which do not change.
        output_path: The page; by default ``report-<directory name>.html``. The allocation is
            written beside it, as ``next-allocation-<directory name>.csv``.
        period: The period of the next trials. A study with periods plans none without it.
        trial_count: How many trials to plan; by default one, and the control if it is due.

    Returns:
        The text for the terminal: the decision, the next trials and their CSV rows.
    """
    directory = Path(directory).expanduser().resolve()
    output_path = Path(output_path or f"report-{directory.name}.html").expanduser()
    if output_path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report's name must end in .html, and {output_path} does not.")
    if trial_count is not None:
        trial_count = parse_positive_integer("The number of trials", trial_count)
    study = Study.from_folder(directory)
    best = study.recommend() if study.has_results else None
    body = _render_results(study, best, directory.name)  # before `ask` reserves any budget
    lines = [sections.describe_decision(study, best), f"The report is at {output_path}"]

    period = None if period == "" else period
    running_count, needs_period = len(study.pending), period is None and study.has_periods
    planned = [] if needs_period else plan_trials(study, best, period, trial_count)
    lines.append(
        _describe_plan(best, len(planned), trial_count, running_count, period, needs_period)
    )
    rows = [(_get_label(trial), f"{trial.size:,}", reason) for trial, reason in planned]
    table = render_table(["Deploy", "Users", "Why"], rows) if rows else Markup()
    body += render_section("Next trials", render_element("p", lines[-1]), table)
    lines += [f"- Deploy {label} to {size} users. {reason}" for label, size, reason in rows]

    if trials := [trial for trial, _ in planned]:
        steps = []
        if study.config.design == "targeted":
            path = output_path.with_name(f"next-allocation-{directory.name}.csv")
            allocation = format_new_rows(study, directory, "allocations", trials)
            _write_text(path, allocation.with_header)
            steps.append(f"The quotas are in {path.name}. {allocation.instruction}.")
        new = format_new_rows(study, directory, "trials", trials)
        steps.append(f"{new.instruction}:")
        paragraphs = (render_element("p", step) for step in steps)
        body += render_section("Rows to record", *paragraphs, render_element("pre", new.text))
        lines += [*steps, new.text.removesuffix("\n")]
    title = render_element("title", f"Study report: {directory.name}")
    _write_text(output_path, PAGE.format(title=title, body=body))
    return "\n".join([*lines, ""])


@limit_blas_threads()
def _render_results(study: Study, best: Recommendation | None, name: str = "") -> str:
    decision, style = sections.describe_decision(study, best), "font-size:1.4em;font-weight:600"
    parts = [render_element("p", decision, style=style), sections.render_status(study, name)]
    if best is not None:
        parts += [
            sections.render_result(study, best),
            sections.render_guardrails(best),
            sections.render_checks(best),
            sections.render_predictive_checks(study),
            sections.render_trend(study, best),
            sections.render_leaderboard(study, best),
        ]
    return "\n".join(parts)


def _describe_plan(
    best: Recommendation | None,
    planned_count: int,
    requested_count: int | None,
    running_count: int,
    period: str | None,
    needs_period: bool,
) -> str:
    is_decided = best is not None and best.decision != "continue"
    if needs_period:
        opening = (
            "No further trial is needed. To test further"
            if is_decided
            else "The study has periods. To get a plan"
        )
        return f"{opening}, say which period the next trials run in: --period, or PERIOD= for make."
    if not planned_count:
        return "No further trial fits the budget and the candidates, or would add information."
    text = "No further trial is needed. To test further" if is_decided else "Run these next"
    text += "" if period is None else f", in period {period}"
    text += f", beside the {running_count} still pending" if running_count else ""
    is_short = planned_count < (requested_count or 0)
    return text + (
        f" (only {planned_count} of {requested_count} are possible):" if is_short else ":"
    )


def _get_label(trial: Trial) -> object:
    return trial.candidate if trial.allocation is None else f"the allocation of trial {trial.id}"


def _write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
