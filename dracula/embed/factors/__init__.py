"""One likelihood for a spectrum: a scale times a mean and a few components, with noise and intrinsic scatter."""
