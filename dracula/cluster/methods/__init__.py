"""Clusterers: features in, labels and a rule for new rows out."""
