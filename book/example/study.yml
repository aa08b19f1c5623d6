# A simulated study: which ranker should pick the first shelf of a music app's home screen?
cell_sizes: [100, 300]
overhead: 50
budget: 6000
control: popular-2
metric_name: Click rate
