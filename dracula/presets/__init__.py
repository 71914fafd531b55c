"""The science cases: how each prepares spectra, which lines it marks and what it measures."""
