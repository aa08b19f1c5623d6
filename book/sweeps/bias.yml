# How each method fares as the surrogate gains capacity.
notebook: ../contextual_bandit.py
grid:
  inducing_points: [3, 5, 10, 20]
parameters:
  methods: [bo, aoe, aoe-mf-ucb, aoe-mf-pm, stacked]
  variants: []
  repeats: 10
