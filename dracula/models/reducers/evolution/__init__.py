"""Evolution: one set of features for each object, from all its epochs. docs/methods.md explains the design."""
