"""The layers and training loop that the autoencoder and the classifier share."""
