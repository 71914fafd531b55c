"""A config and its folder: steps, provenance and outputs that appear whole."""
