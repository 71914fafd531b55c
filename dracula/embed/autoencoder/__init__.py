"""The built-in autoencoder."""
