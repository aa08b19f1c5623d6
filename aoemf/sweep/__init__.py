"""Runs a notebook over a grid of parameters: ``aoemf sweep``. Needs the ``notebooks`` extra."""
