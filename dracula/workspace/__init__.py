"""File names, matrix, table and model files, atomic writes and provenance."""
