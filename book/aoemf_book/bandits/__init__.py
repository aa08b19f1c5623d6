"""The MF-MAB paper's instances, runs and checks."""
