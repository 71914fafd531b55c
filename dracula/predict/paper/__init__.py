"""The classifier as Jiang et al. 2021 published it."""
