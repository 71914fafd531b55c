"""The partial-and-general stellar classifier."""
