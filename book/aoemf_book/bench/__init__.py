"""The long benchmarks. Each module here is a part, whose ``main`` saves a summary for the book."""
