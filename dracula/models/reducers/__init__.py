"""Reducers: rows in, a few features out."""
