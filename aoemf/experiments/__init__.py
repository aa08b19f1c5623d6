"""Repeated runs, their cache, and notebook parameters. Requires the ``notebooks`` extra."""
