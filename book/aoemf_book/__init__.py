"""Everything that only the book uses."""
