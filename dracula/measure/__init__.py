"""Lines and indices with their errors, and what the features go with."""
