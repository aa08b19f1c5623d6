"""The baselines. Each setting of a baseline competes as a baseline of its own."""

from dataclasses import replace

from aoemf.methods import method_named
from aoemf_book.bench.suite import botorch_gps, doubly_robust

PAPER_METHODS = ["random", "bo", "bo-centred", "aoe", "aoe-mf-ucb", "aoe-mf-pm", "aoe-mf-pm-ei"]
_random, _with_surrogate = method_named("random"), method_named("aoe-mf-pm")

_external = [
    replace(
        _random,
        name="botorch",
        belief=botorch_gps.fit_single_task,
        gain=botorch_gps.evaluate_single_task,
    ),
    replace(
        _with_surrogate,
        name="botorch-multitask",
        belief=botorch_gps.fit_multi_task,
        gain=botorch_gps.evaluate_multi_task,
    ),
    *(
        replace(
            _random, name=name, belief=belief, default_surrogate=_with_surrogate.default_surrogate
        )
        for name, belief in [
            ("doubly-robust", doubly_robust.fit_doubly_robust),
            ("doubly-robust-clipped", doubly_robust.fit_clipped),
        ]
    ),
]
BASELINES = {method.name: method for method in [*map(method_named, PAPER_METHODS), *_external]}
