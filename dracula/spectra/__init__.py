"""Reading, preparing and simulating spectra."""
