# conda supplies Python and the CPU build of torch; pyproject.toml lists everything else.
name: aoemf
channels:
  - conda-forge
dependencies:
  - python=3.11
  - make
  - pip
  - pytorch-cpu
  - torchvision
  - pip:
      - -e .[dev]
      - -e book
