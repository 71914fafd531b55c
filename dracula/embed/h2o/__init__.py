"""H2O's autoencoder."""
