# %% [markdown]
# # From an event export to a decision
#
# A shop tests e-mail offers on inactive customers. It wants more revenue for each user, but at
# most half a point more unsubscribes than with no e-mail. Its warehouse exports one row for each
# visit. The shop and its users are simulated.

# %% tags=["parameters"]
weeks: int = 3
weekly_users: int = 30_000
seed: int = 0
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from aoemf_book.bench import data_checks
from aoemf_book.display import show_html, show_markdown, show_table
from aoemf_book.problems.campaign import Campaign
from aoemf_book.summaries import load_summary

shop, rng, directory = Campaign(seed), np.random.default_rng(seed), TemporaryDirectory()
variants = ["none-0", "newsletter-0", "discount-0", "discount-4"]
export = pd.concat([shop.export_week(week, variants, weekly_users, rng) for week in range(weeks)])
export_path = Path(directory.name, "export.csv")
export.to_csv(export_path, index=False)
show_table(export.head(4), digits=2)

# %% [markdown]
# ## The whole program
#
# A candidate sends one offer to the users who have been inactive for some months or more. The
# study aggregates events to users, takes weekly periods from the timestamps, infers one trial for
# each variant and week, and adds a context for each value of `months_inactive` that it meets.

# %% tags=["show"]
import aoemf.report

rules = [("none", 0), ("newsletter", 0), ("discount", 0), ("discount", 4)]
candidates = pd.DataFrame(rules, [f"{a}-{m}" for a, m in rules], ["offer", "min_months"])


def decide(users: pd.DataFrame) -> pd.DataFrame:
    offers = [(users["months_inactive"] >= m).map({True: a, False: "none"}) for a, m in rules]
    return pd.concat(offers, axis=1, keys=candidates.index)


study = aoemf.Study(
    candidates, pd.DataFrame({"months_inactive": [0]}), decide, log=pd.read_csv(export_path),
    columns={"candidate": "variant", "feedback": "revenue"}, metric_name="revenue per user",
    user_column="user_id", time_column="timestamp", aggregate="sum",
    control="none-0", guardrails={"unsubscribed": {"max_lift": 0.005}},
)  # fmt: skip
report = aoemf.report.render_report(study)

# %%
directory.cleanup()
show_html(report)
truth = shop.truth.loc[variants]
top, pick = truth["revenue"].idxmax(), study.recommend().candidate
show_markdown(
    f"That was {len(export):,} events of {len(study.log):,} users. In the simulation, `{top}` has "
    f"the most revenue and raises unsubscribes from {truth['unsubscribed'].iloc[0]:.1%} to "
    f"{truth['unsubscribed'][top]:.1%}. With the recommended `{pick}` they are "
    f"{truth['unsubscribed'][pick]:.1%}."
)

# %% [markdown]
# The same settings work in `study.yml`, with the export saved as `log.csv`: see
# [the manual](manual.md#event-logs) and [the report](report.md).
#
# ## Error rates

# %%
rates = load_summary("data_checks")
show_markdown(
    f"The A/A tests and the nine offers run for {data_checks.WEEK_COUNT} weeks, each with the "
    f"control and one trial that the study asks for, of {data_checks.TRIAL_SIZE:,} users each. "
    f"The guardrail is a lift of at most {data_checks.MAX_LIFT:.1%} in unsubscribes. For lost "
    f"rows, two equal arms with a click rate of {data_checks.CLICK_RATE:.0%} plan "
    f"{data_checks.LOST_ROWS_SIZE:,} users each, and one loses {data_checks.LOST_SHARE:.0%} of its "
    "non-clickers. Intervals are exact 95% binomial ones."
)
shares = [f"{row.mean:.1%} [{row.low:.1%}, {row.high:.1%}]" for row in rates.itertuples()]
show_table(rates[["outcome", "studies"]].assign(share=shares))
