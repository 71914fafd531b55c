"""Prepared spectra in memory, with what is known of each."""
