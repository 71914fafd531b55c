"""Rows that are unlike the rest, or like some examples, and the neighbours of new spectra."""
