"""Clusterers, and measures of how good and how sure their groups are."""
