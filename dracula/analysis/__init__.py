"""Sets and models in, results out: quality, stability, reconstruction and the classifier's scores."""
