"""Evolution: one set of features for each object, from all its epochs. docs/objects.md explains the design."""
