"""Spectra to a few features, and back: the reducers."""
