"""A simulated e-mail campaign, logged as a warehouse would: several events for each user."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

FIRST_MONDAY = pd.Timestamp("2027-01-04")
MONTHS_INACTIVE = np.arange(8)
ACTIONS = pd.Index(["none", "newsletter", "discount"])
UNSUBSCRIBE_RATES = np.array([0.002, 0.003, 0.02])
CANDIDATES = pd.DataFrame(
    [("none", 0)] + [(offer, months) for offer in ACTIONS[1:] for months in (0, 2, 4, 6)],
    columns=["offer", "min_months"],
).pipe(lambda table: table.set_axis(table["offer"] + "-" + table["min_months"].astype(str)))
CONTROL = CANDIDATES.index[0]
EVENTS_PER_USER, ORDER_VALUE = 3, 40


def decide(contexts: pd.DataFrame) -> pd.DataFrame:
    """Each candidate sends its offer to the users who have been inactive for long enough."""
    is_targeted = contexts[["months_inactive"]].to_numpy() >= CANDIDATES["min_months"].to_numpy()
    actions = np.where(is_targeted, CANDIDATES["offer"], "none")
    return pd.DataFrame(actions, contexts.index, CANDIDATES.index)


@dataclass(frozen=True)
class Campaign:
    """Discounts bring the most revenue and ten times the unsubscribes.

    Attributes:
        seed: Draws the traffic mix and the offers' effects on revenue.
        effect: Scales those effects. At 0, all candidates have the same revenue.
        users_return: Whether each week has the same users, under the same variants.
    """

    seed: int
    effect: float = 1.0
    users_return: bool = False

    @property
    def contexts(self) -> pd.DataFrame:
        weights = np.random.default_rng([0, self.seed]).dirichlet(np.full(len(MONTHS_INACTIVE), 5))
        return pd.DataFrame({"months_inactive": MONTHS_INACTIVE, "weight": weights})

    @property
    def truth(self) -> pd.DataFrame:
        """Each candidate's expected ``revenue`` and ``unsubscribed`` for one user."""
        action, weights = self._get_actions(), self.contexts["weight"].to_numpy()
        purchases = np.take_along_axis(self._get_purchase_rates(), action, axis=1)
        metrics = {
            "revenue": weights @ purchases * EVENTS_PER_USER * ORDER_VALUE,
            "unsubscribed": weights @ UNSUBSCRIBE_RATES[action],
        }
        return pd.DataFrame(metrics, CANDIDATES.index)

    def export_week(
        self, week: int, variants: Sequence[str], user_count: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Return the events of ``user_count`` users, split at random between ``variants``."""
        cohort = 0 if self.users_return else week
        user_rng = np.random.default_rng([2, self.seed, cohort])
        months = user_rng.choice(MONTHS_INACTIVE, user_count, p=self.contexts["weight"])
        candidate = user_rng.choice(np.sort(CANDIDATES.index.get_indexer(variants)), user_count)
        action = self._get_actions()[months, candidate]
        # A user's propensity is shared by all of their events, which are therefore correlated.
        propensity = user_rng.lognormal(-0.5, 1, user_count).clip(max=5)
        purchase_rate = self._get_purchase_rates()[months, action] * propensity / propensity.mean()
        has_unsubscribed = rng.random(user_count) < UNSUBSCRIBE_RATES[action]
        user = np.arange(user_count).repeat(rng.geometric(1 / EVENTS_PER_USER, user_count))
        seconds = rng.integers(7 * 86_400, size=len(user)) + week * 7 * 86_400
        has_purchased = rng.random(len(user)) < purchase_rate[user]
        events = {
            "timestamp": FIRST_MONDAY + pd.to_timedelta(seconds, "s"),
            "user_id": cohort * 1_000_000 + user,
            "variant": CANDIDATES.index[candidate[user]],
            "months_inactive": months[user],
            "revenue": (has_purchased * rng.gamma(4, ORDER_VALUE / 4, len(user))).round(2),
            "unsubscribed": (has_unsubscribed[user] & (np.diff(user, prepend=-1) > 0)).astype(int),
        }
        return pd.DataFrame(events).sort_values("timestamp", ignore_index=True)

    def _get_actions(self) -> np.ndarray:
        """Shape (context, candidate)."""
        return decide(self.contexts).apply(ACTIONS.get_indexer).to_numpy()

    def _get_purchase_rates(self) -> np.ndarray:
        """By event; shape (context, action)."""
        rng = np.random.default_rng([1, self.seed])
        lifts = np.array([0, 0.2, 0.6]) * rng.uniform(0.5, 1.5, (len(MONTHS_INACTIVE), 3))
        return (0.1 - 0.005 * MONTHS_INACTIVE[:, None]) * (1 + self.effect * lifts)
