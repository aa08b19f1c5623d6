"""Top-two sampling: pull the leader or its challenger, at the most cost-effective fidelities.

The error probability depends only on the stopping rule. Everything here affects only the cost.
"""

import math

from aoemf.bandits._stopping import compute_glr_statistic, exceeds_threshold
from aoemf.bandits.state import (
    NONE,
    State,
    compute_pooling_weight,
    compute_precision,
    enqueue_pull,
    jit_inline,
)

# Heuristic constants, tuned by simulation.
CHALLENGER_COUNT_PENALTY = 0.75  # weight of log N_k; without it, underestimated arms are not pulled
TOP_FIDELITY_DISCOUNT = 0.75  # on √λ_M, because the top fidelity has π = 1 and no bias
FIDELITY_HYSTERESIS = 0.4  # the final discount on a fidelity that has all of an arm's spending
THRESHOLD_OFFSET = 6.0  # the typical excess of Z over the log e-value


@jit_inline
def plan_top_two(state: State) -> None:
    run, arms = state.run[0], state.arms
    if run.pull_count == 0:
        for arm in range(len(arms)):
            arms[arm].fidelity = 0
            enqueue_pull(state, arm, 0)
        return
    _update_statistics(state)
    threshold = math.log(len(arms) - 1) + run.log_inverse_delta
    challenger = _select_challenger(state, threshold)
    if challenger == NONE:
        run.winner = run.leader
    elif not _force_top_fidelity(state):
        progress = min((arms[challenger].glr_statistic + 1) / (threshold + THRESHOLD_OFFSET), 1.0)
        _pull_leader_or_challenger(state, run.leader, challenger, progress)


@jit_inline
def _update_statistics(state: State) -> None:
    """Update the estimates, the leader and its GLR statistics with the last round's rewards."""
    run, arms = state.run[0], state.arms
    is_first_round, pulled = run.pull_count == len(arms), state.queue[0, 0]
    for arm in range(len(arms)) if is_first_round else range(pulled, pulled + 1):
        _update_estimate(state, arm)
    leader = 0
    for arm in range(len(arms)):
        if arms[arm].estimate > arms[leader].estimate:
            leader = arm
    is_new_leader, run.leader = is_first_round or leader != run.leader, leader
    for arm in range(len(arms)):
        totals = arms[arm]
        if is_new_leader:
            totals.is_eliminated = arm == leader
        if not totals.is_eliminated and (is_new_leader or pulled in (leader, arm)):
            totals.glr_statistic, totals.threshold_mean = compute_glr_statistic(state, leader, arm)


@jit_inline
def _update_estimate(state: State, arm: int) -> None:
    """Pool the arm's fidelities into one estimate of its true mean."""
    total_weight, weighted_sum = 0.0, 0.0
    for m in range(len(state.fidelities)):
        stats = state.stats[arm, m]
        precision = compute_precision(
            stats.pull_count, stats.sample_mean, state.run[0].is_bernoulli
        )
        weight = compute_pooling_weight(precision, state.fidelities[m].zeta)
        total_weight += weight
        weighted_sum += weight * stats.sample_mean
    totals = state.arms[arm]
    totals.estimate, totals.variance = weighted_sum / total_weight, 1 / total_weight
    totals.log_pull_count = math.log(totals.pull_count + 1)
    totals.bounds_are_current = False


@jit_inline
def _select_challenger(state: State, threshold: float) -> int:
    """Return the closest arm that the leader cannot eliminate, or NONE if it eliminates all."""
    leader, arms, is_retest = state.run[0].leader, state.arms, False
    while True:
        closest, min_index = NONE, math.inf
        for arm in range(len(arms)):
            index = arms[arm].glr_statistic + CHALLENGER_COUNT_PENALTY * arms[arm].log_pull_count
            if not arms[arm].is_eliminated and (closest == NONE or index < min_index):
                closest, min_index = arm, index
        if closest != NONE:
            totals = arms[closest]
            if totals.glr_statistic < threshold or not exceeds_threshold(
                state, leader, closest, totals.threshold_mean, threshold
            ):
                return closest
            totals.is_eliminated = True
        elif is_retest:
            return NONE
        else:  # some arms were eliminated on earlier statistics
            is_retest = True
            for arm in range(len(arms)):
                if arm != leader:
                    statistic, threshold_mean = compute_glr_statistic(state, leader, arm)
                    arms[arm].glr_statistic, arms[arm].threshold_mean = statistic, threshold_mean
                    arms[arm].is_eliminated = False


@jit_inline
def _force_top_fidelity(state: State) -> bool:
    """Keep every arm at √(spent/λ_M) / 2K top pulls, a vanishing share that ensures termination.

    The estimates then converge and the top fidelity's e-values diverge, while a lower fidelity's
    factor never falls below 1 − π.
    """
    top, arm_count = len(state.fidelities) - 1, len(state.arms)
    quota = math.sqrt(state.run[0].spent / state.fidelities[top].cost) / (2 * arm_count)
    for arm in range(arm_count if quota >= 1 else 0):
        if state.stats[arm, top].pull_count + 1 <= quota:
            enqueue_pull(state, arm, top)
            return True
    return False


@jit_inline
def _pull_leader_or_challenger(state: State, a: int, b: int, progress: float) -> None:
    """Track the optimal allocation, where the leader's λN² equals the sum of the other arms'."""
    other_terms = 0.0
    for arm in range(len(state.arms)):
        if not state.arms[arm].is_eliminated and arm != b:
            other_terms += _compute_balance_term(state, arm)
    # The leader's pulls serve every comparison, so this pair bears only a share s² of their cost.
    term = _compute_balance_term(state, b)
    share = term / (other_terms + term) if other_terms > 0 else 1.0
    share = math.sqrt(max(share, 1 / (len(state.arms) - 1)))
    _select_fidelities(state, a, b, share, progress)
    term = _compute_balance_term(state, b)
    arm = b if term == 0 or _compute_balance_term(state, a) > other_terms + term else a
    enqueue_pull(state, arm, state.arms[arm].fidelity)


@jit_inline
def _compute_balance_term(state: State, arm: int) -> float:
    fidelity = state.arms[arm].fidelity
    return state.fidelities[fidelity].cost * state.stats[arm, fidelity].pull_count ** 2


@jit_inline
def _select_fidelities(state: State, a: int, b: int, share: float, progress: float) -> None:
    """Maximise the optimistic gap over s√λ_i + √λ_j. Selected separately, both may stay too low."""
    for arm in (a, b):
        _update_optimistic_bounds(state, arm, progress)
    best_rate = -math.inf
    for i in range(len(state.fidelities)):
        for j in range(len(state.fidelities)):
            leader, challenger = state.stats[a, i], state.stats[b, j]
            gap = leader.lower_bound - challenger.upper_bound
            cost = share * leader.effective_cost + challenger.effective_cost
            if gap > best_rate * cost:
                best_rate, state.arms[a].fidelity, state.arms[b].fidelity = gap / cost, i, j


@jit_inline
def _update_optimistic_bounds(state: State, arm: int, progress: float) -> None:
    """Set each fidelity's optimistic bounds μ_km ∓ ζ_m on the true mean, and its effective cost.

    Optimism grows with the pulls that the arm's spending would buy, so low fidelities go first.
    """
    totals, top = state.arms[arm], len(state.fidelities) - 1
    for m in range(top + 1):
        stats, fidelity = state.stats[arm, m], state.fidelities[m]
        if not totals.bounds_are_current:
            precision = compute_precision(
                stats.pull_count, stats.sample_mean, state.run[0].is_bernoulli
            )
            prior_variance = totals.variance + fidelity.zeta**2 / 3
            variance = prior_variance / (1 + prior_variance * precision)
            mean = totals.estimate + variance * precision * (stats.sample_mean - totals.estimate)
            optimism = math.log(1 + totals.spent / (fidelity.cost * (stats.pull_count + 1)))
            radius = fidelity.zeta - math.sqrt(optimism * variance)
            stats.lower_bound, stats.upper_bound = mean - radius, mean + radius
        discount = FIDELITY_HYSTERESIS * progress * stats.pull_count * fidelity.cost / totals.spent
        top_discount = TOP_FIDELITY_DISCOUNT if m == top else 1.0
        stats.effective_cost = fidelity.root_cost * (1 - discount) * top_discount
    totals.bounds_are_current = True
