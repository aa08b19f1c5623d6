"""Iterative imprecise successive elimination (Poiani, Metelli and Restelli, 2022)."""

import math

from aoemf.bandits.state import State, enqueue_pull, jit_inline


@jit_inline
def plan_iise(state: State) -> None:
    """Pull every active arm once at the current phase's fidelity."""
    run = state.run[0]
    if run.pull_count > 0 and _eliminate_arms(state) == 1:
        run.winner = run.leader
        return
    for arm in range(len(state.arms)):
        if not state.arms[arm].is_eliminated:
            enqueue_pull(state, arm, run.phase)


@jit_inline
def _eliminate_arms(state: State) -> int:
    """Apply the last round's eliminations, advance the phase if due, and count the active arms."""
    run, arms = state.run[0], state.arms
    stats = state.stats[:, run.phase]
    for arm in range(len(arms)):
        if not arms[arm].is_eliminated and stats[arm].sample_mean > stats[run.leader].sample_mean:
            run.leader = arm
    round_count = stats[run.leader].pull_count
    radius = math.sqrt(2 * (run.log_union_bound + 2 * math.log(round_count)) / round_count)
    cutoff = stats[run.leader].sample_mean - 2 * (radius + state.fidelities[run.phase].zeta)
    active_count = 0
    for arm in range(len(arms)):
        if stats[arm].sample_mean <= cutoff:
            arms[arm].is_eliminated = True
        active_count += not arms[arm].is_eliminated
    if radius <= _compute_switch_radius(state, run.phase):
        run.phase += 1
    return active_count


@jit_inline
def _compute_switch_radius(state: State, phase: int) -> float:
    """Return α_m / 4, the radius below which a higher fidelity separates arms at less cost."""
    current, radius = state.fidelities[phase], 0.0
    for m in range(phase + 1, len(state.fidelities)):
        higher = state.fidelities[m]
        root_cost_increase = higher.root_cost - current.root_cost
        if root_cost_increase == 0:
            return math.inf
        radius = max(radius, (current.zeta - higher.zeta) * current.root_cost / root_cost_increase)
    return radius
