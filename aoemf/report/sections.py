"""The report's sections on the results so far. Each returns HTML, empty if it does not apply."""

import numpy as np
import pandas as pd

from aoemf._statistics import Estimate, compute_normal_interval
from aoemf.recommendation import Recommendation
from aoemf.report._html import (
    BLUE,
    GREY,
    ORANGE,
    Markup,
    NumberFormat,
    format_probability,
    render_element,
    render_interval_plots,
    render_section,
    render_table,
)
from aoemf.study import Study

LEADERBOARD_ROWS, TREND_PERIODS, MAX_SETTINGS = 12, 12, 30
BOUNDS = {
    "max": "at most {:g}",
    "min": "at least {:g}",
    "max_lift": "change from the control at most {:+g}",
    "min_lift": "change from the control at least {:+g}",
}


def get_control(study: Study) -> object:
    """Return the control's id as the candidates table spells it, or None."""
    space = study.data.space
    return (
        None
        if study.control is None
        else space.candidates.index[space.get_candidate_index(study.control)]
    )


def get_metric_format(study: Study, widths: object) -> NumberFormat:
    """Return the format for intervals of ``widths``. Rates are in per cent unless a unit is set."""
    is_percent = study.data.observations.binary and study.config.metric_unit in ("", "%")
    return NumberFormat.for_widths(widths, is_percent)


def describe_decision(study: Study, best: Recommendation | None) -> str:
    """Return the report's opening sentence."""
    if best is None:
        return "Continue: no trial has results yet."
    control = (
        "Change nothing" if study.control is None else f"Keep the control, {get_control(study)}"
    )
    actions = {"ship": f"Ship {best.candidate}", "continue": "Continue", "keep_control": control}
    return f"{actions[best.decision]}: {best.reason}."


def render_status(study: Study, name: str = "") -> Markup:
    """The study's name if given, the metric, the trials so far and their cost."""
    config = study.config
    unit = config.metric_unit or (
        "% of users" if study.has_results and study.data.observations.binary else ""
    )
    direction = "lower" if config.goal == "minimise" else "higher"
    statuses = study.trials["status"].value_counts()
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items()) or "none yet"
    budget = "" if study.budget is None else f" of {study.budget:,.0f}"
    rows = [("Study", name)] if name else []
    rows += [
        ("Metric", f"{config.metric_name}{unit and f' ({unit})'}; {direction} is better"),
        ("Trials", counts),
        ("Spent or reserved", f"{study.spent:,.0f}{budget}"),
    ]
    if study.unused_rows:
        reasons = (f"{count:,}, as {reason}" for reason, count in study.unused_rows.items())
        rows.append(("Unused historical rows", "; ".join(reasons)))
    return render_table([], rows)


def render_result(study: Study, best: Recommendation) -> Markup:
    """The recommended candidate's estimate, its lift and its settings."""
    number = get_metric_format(study, np.ptp(best.interval))
    rows: list[tuple[str, object]] = [("Estimate", number.render(best.mean, *best.interval))]
    if best.candidate != get_control(study) and best.lift_interval is not None:
        if (relative := best.relative_lift_interval) is not None:
            percent = NumberFormat(1, "%", 100, "+")
            rows.append(("Lift over the control", percent.render(sum(relative) / 2, *relative)))
        difference = number.as_difference().render(sum(best.lift_interval) / 2, *best.lift_interval)
        rows.append(("Difference from the control", difference))
    rows.append(("Probability of being best", format_probability(best.p_best)))
    loss = number.as_difference()._replace(sign="").format(best.expected_loss)
    rows.append(("Expected loss from stopping now", loss))
    settings = study.data.space.candidates.drop(
        columns=["barred", "offline_score"], errors="ignore"
    )
    pairs = [
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in settings.astype(object).loc[best.candidate].dropna().items()
    ]
    if pairs:
        rows.append(
            ("Settings", ", ".join(pairs[:MAX_SETTINGS] + ["…"] * (len(pairs) > MAX_SETTINGS)))
        )
    text = "Brackets hold 95% intervals."
    if study.has_periods and study.method.name == "stacked":  # the baselines ignore periods
        text += " Estimates are for the latest period."
    note = render_element("p", text, class_="note")
    title = "Best so far" if best.qualifies else "Most likely to meet the guardrails"
    return render_section(f"{title}: {best.candidate}", render_table([], rows), note)


def render_guardrails(best: Recommendation) -> Markup:
    """Each bound, and the probability that the recommended candidate meets it."""
    rows = []
    for name, bound, limit, mean, low, high, probability in best.guardrails.itertuples():
        number = NumberFormat.for_widths(high - low)._replace(sign="+" if "lift" in bound else "")
        estimate = number.render(mean, low, high)
        rows.append((name, BOUNDS[bound].format(limit), estimate, format_probability(probability)))
    header = ["Guardrail", "Requirement", best.candidate, "Probability that it is met"]
    return render_section("Guardrails", render_table(header, rows)) if rows else Markup()


def render_checks(best: Recommendation) -> Markup:
    """The data checks that failed, and why."""
    failed = best.checks[~best.checks["passed"]]
    items = (
        render_element(
            "li", render_element("b", name.replace("_", " ").capitalize()), f": {detail}."
        )
        for name, detail in zip(failed["check"], failed["detail"], strict=True)
    )
    summary = f"{len(failed)} of {len(best.checks)} failed." if len(failed) else "None failed."
    return render_section("Data checks", render_element("p", summary), render_element("ul", *items))


def render_trend(study: Study, best: Recommendation) -> Markup:
    """By period, the raw means of the control, the recommended candidate and the others."""
    observations, candidates = study.data.observations, study.data.space.candidates.index
    if not observations.has_periods:
        return Markup()
    ids, control = candidates[observations.candidate], get_control(study)
    series = {"Control": (ids == control, ORANGE)} if control is not None else {}
    if best.candidate != control:
        series["Best so far"] = (ids == best.candidate, BLUE)
    series["Others"] = (~ids.isin([control, best.candidate]), GREY)
    number, rows, plotted = get_metric_format(study, 4 * np.sqrt(observations.noise)), [], []
    for period in np.unique(observations.period[observations.is_trial_cell])[-TREND_PERIODS:]:
        in_period = (observations.period == period) & observations.is_trial_cell
        label = observations.period_labels[period] or "no period"
        row, estimates = [label, f"{observations.users[in_period].sum():,.0f}"], []
        for in_series, color in series.values():
            row.append("–")
            if (cells := in_period & in_series & ~observations.is_targeted).any():
                weights = observations.users[cells] / observations.users[cells].sum()
                mean = study.data.goal(weights @ observations.mean[cells])
                variance = weights**2 @ observations.noise[cells]
                interval = compute_normal_interval(mean, variance, observations.binary)
                estimates.append((Estimate(*interval), color))
                row[-1] = number.format(float(mean))
        rows.append(row)
        plotted.append(estimates)
    names = [
        render_element("span", n, style=f"border-bottom:3px solid {color}")
        for n, (_, color) in series.items()
    ]
    plots = render_interval_plots(plotted)
    table = render_table(
        ["Period", "Users", *names, ""], [[*r, p] for r, p in zip(rows, plots, strict=True)]
    )
    note = f"Observed means and their 95% intervals, for up to {TREND_PERIODS} recent periods."
    if observations.is_targeted.any():
        note += " Targeted trials have no observed mean: their users are not typical of traffic."
    return render_section("Trend by period", table, render_element("p", note, class_="note"))


def render_leaderboard(study: Study, best: Recommendation | None = None) -> Markup:
    """The leading candidates, and always the control. Untried duplicates are left out."""
    best = best or study.recommend()
    board, space, control = rank_candidates(best), study.data.space, get_control(study)
    group = pd.Series(space.policy_group, space.candidates.index)[board.index]
    is_shown = (~group.duplicated() | (board["users"] > 0) | (board["p_best"] > 0)) & board[
        "rank"
    ].notna()
    board = board[(is_shown & (is_shown.cumsum() <= LEADERBOARD_ROWS)) | (board.index == control)]
    number = get_metric_format(study, board["high"] - board["low"])
    estimates = board[["mean", "low", "high"]].to_numpy()
    colors = np.where(board.index == control, ORANGE, BLUE)
    plots = render_interval_plots(
        [[(Estimate(*e), c)] for e, c in zip(estimates, colors, strict=True)]
    )
    rows = []
    for (name, row), estimate, plot in zip(board.iterrows(), estimates, plots, strict=True):
        label = render_element("b", f"{name} (control)") if name == control else name
        probabilities = ["p_best", *(f"{name}_probability" for name in study.config.guardrails)]
        fields = map(format_probability, row[probabilities])
        rows.append([label, number.render(*estimate), plot, *fields, f"{row['users']:,}"])
    guardrails = [f"Meets {name}" for name in study.config.guardrails]
    header = ["Candidate", "Estimate", "", "Probability of being best", *guardrails, "Users"]
    note = "Estimates also use the users of other candidates that take the same actions."
    if guardrails:
        note += " A candidate that breaks a guardrail cannot be the best."
    return render_section(
        "Leaderboard", render_table(header, rows), render_element("p", note, class_="note")
    )


def rank_candidates(best: Recommendation) -> pd.DataFrame:
    """Return the leaderboard with a ``rank``, missing for a barred or unestimated candidate."""
    board = best.leaderboard()
    is_ranked = ~board["barred"] & board["mean"].notna()
    return board.assign(rank=is_ranked.cumsum().where(is_ranked))


def render_predictive_checks(study: Study) -> Markup:
    """Each recent trial's result beside the interval predicted from the trials before it."""
    checks = study.health()
    if checks.empty:
        return Markup()
    number = get_metric_format(study, checks["high"] - checks["low"])
    values = checks[["predicted", "low", "high", "observed"]].to_numpy()
    plots = render_interval_plots(
        [[(Estimate(*row[:3]), BLUE), (Estimate(*row[[3, 3, 3]]), ORANGE)] for row in values]
    )
    rows = [
        (trial, candidate, number.render(*row[:3]), number.format(row[3]), plot)
        for (trial, candidate), row, plot in zip(
            checks["candidate"].items(), values, plots, strict=True
        )
    ]
    names = [
        render_element("span", n, style=f"border-bottom:3px solid {c}")
        for n, c in (("Predicted", BLUE), ("Observed", ORANGE))
    ]
    summary = (
        "Recent trials inside the interval predicted from earlier ones: "
        f"{checks['inside'].sum()} of {len(checks)}. About 95% should be."
    )
    table = render_table(["Trial", "Candidate", *names, ""], rows)
    return render_element("details", render_element("summary", summary), table)
