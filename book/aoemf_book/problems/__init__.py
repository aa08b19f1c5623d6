"""Simulated and real benchmark problems with a known metric."""
