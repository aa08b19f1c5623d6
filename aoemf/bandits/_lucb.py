"""LUCB with the two fidelity-selection procedures of Wang et al. (2023)."""

import math

from aoemf.bandits.state import NONE, State, enqueue_pull, jit_inline


@jit_inline
def plan_explore_a(state: State) -> None:
    """Pull the leader and the challenger, each at the fidelity with the highest f-UCB index."""
    leader, challenger = _select_top_two_arms(state)
    if state.run[0].winner == NONE:
        for arm in (leader, challenger):
            log_count = math.log(max(state.arms[arm].pull_count, 1))
            bonus = state.run[0].bonus_scale * math.sqrt(2 * log_count)
            enqueue_pull(state, arm, _select_fidelity(state, arm, bonus)[0])


@jit_inline
def plan_explore_b(state: State) -> None:
    """Pull the leader and the challenger at every fidelity, until each commits to one."""
    leader, challenger = _select_top_two_arms(state)
    run = state.run[0]
    if run.winner == NONE:
        for arm in (leader, challenger):
            totals, round_count = state.arms[arm], state.stats[arm, 0].pull_count
            if totals.fidelity == NONE and round_count > 0:
                fidelity, rate = _select_fidelity(state, arm, 0.0)
                radius = math.sqrt(run.log_union_bound / (state.fidelities[0].cost * round_count))
                if rate >= 3 * radius:
                    totals.fidelity = fidelity
            for fidelity in range(len(state.fidelities)):
                if totals.fidelity == NONE or totals.fidelity == fidelity:
                    enqueue_pull(state, arm, fidelity)


@jit_inline
def _select_top_two_arms(state: State) -> tuple[int, int]:
    """Return the arms with the largest UCBs. The first wins if its LCB exceeds the second's UCB."""
    run = state.run[0]
    beta = math.sqrt(2 * (run.log_union_bound + 4 * math.log(1 + run.pull_count)))  # β(1, t)
    leader, challenger, first_ucb, second_ucb = 0, 0, -math.inf, -math.inf
    for arm in range(len(state.arms)):
        ucb = _compute_confidence_bound(state, arm, beta, 1.0)
        if ucb > first_ucb:
            leader, challenger, first_ucb, second_ucb = arm, leader, ucb, first_ucb
        elif ucb > second_ucb:
            challenger, second_ucb = arm, ucb
    run.leader = leader
    if _compute_confidence_bound(state, leader, beta, -1.0) > second_ucb:
        run.winner = leader
    return leader, challenger


@jit_inline
def _compute_confidence_bound(state: State, arm: int, beta: float, sign: float) -> float:
    """Return the tightest μ̂ ± (ζ + β) over the fidelities: the UCB for sign 1, the LCB for −1."""
    tightest = math.inf
    for fidelity in range(len(state.fidelities)):
        stats = state.stats[arm, fidelity]
        bound = (
            sign * stats.sample_mean + state.fidelities[fidelity].zeta + beta * stats.standard_error
        )
        tightest = bound if bound < tightest else tightest
    return sign * tightest


@jit_inline
def _select_fidelity(state: State, arm: int, bonus: float) -> tuple[int, float]:
    """Return the argmax and the maximum of (Δ̂_km + bonus/√N_km) / √λ_m, unpulled ones first."""
    run = state.run[0]
    best_fidelity, best_index = 0, -math.inf
    for m in range(len(state.fidelities)):
        stats, fidelity = state.stats[arm, m], state.fidelities[m]
        if stats.pull_count == 0:
            return m, math.inf
        is_leader = arm == run.leader
        gap = (
            stats.sample_mean - run.second_mean_guess
            if is_leader
            else run.best_mean_guess - stats.sample_mean
        )
        index = (gap - fidelity.zeta + bonus * stats.standard_error) * fidelity.inverse_root_cost
        if index > best_index:
            best_fidelity, best_index = m, index
    return best_fidelity, best_index
