"""Builds the table behind the CNN experiment (Section 4.2): ``make cnn-table``."""
