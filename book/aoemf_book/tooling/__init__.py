"""Builds the book and keeps its committed results."""
