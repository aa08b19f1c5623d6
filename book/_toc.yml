format: jb-book
root: index
parts:
  - caption: The ideas
    chapters:
      - file: learn/equation_3
      - file: learn/prior_mean
      - file: learn/fidelities
      - file: learn/entropy_search
      - file: learn/algorithm
  - caption: Reproducing AOE-MF
    chapters:
      - file: reward_table
      - file: low_bias
      - file: high_bias
      - file: other_tables
      - file: cnn
      - file: disagreements
      - file: sweeps
  - caption: Your own experiment
    chapters:
      - file: tutorial
      - file: targeted
      - file: events
      - file: manual
      - file: files
      - file: report
  - caption: The default method
    chapters:
      - file: model
      - file: real_problems
      - file: stacked
      - file: calibration
      - file: guardrails
  - caption: Multi-fidelity bandits
    chapters:
      - file: bandits/paper
      - file: bandits/top_two
      - file: bandits/shortlist
      - file: bandits/manual
  - caption: Reference
    chapters:
      - file: glossary
      - file: figures
      - file: api
      - file: architecture
      - file: assumptions
      - file: building
      - file: performance
      - file: versions
      - file: bibliography
