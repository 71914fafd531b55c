"""One reader per kind of spectrum file."""
