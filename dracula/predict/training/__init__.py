"""Choose the labelled rows, fit a classifier or a regressor, and score it on held-out objects."""
