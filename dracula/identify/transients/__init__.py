"""The evidence beside a transient's type: its matches, its host, its decline rate, and its other spectra."""
