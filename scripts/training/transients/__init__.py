"""Train the models of `identify/transients/`."""
