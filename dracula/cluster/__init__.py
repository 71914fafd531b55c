"""Groups among the features: the clusterers, the self-organising map, and how good the groups are."""
