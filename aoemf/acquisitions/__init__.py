"""Acquisition functions, and the choice of the trial with the highest value per cost."""
