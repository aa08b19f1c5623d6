# Which cell sizes are chosen as each trial's fixed cost grows.
notebook: ../contextual_bandit.py
grid:
  overhead: [0, 100, 300, 1000]
parameters:
  methods: [aoe-mf-pm, stacked]
  variants: []
  cell_sizes: [200, 1000]
  initial_per_size: 1
  budget: 12000
  repeats: 8
