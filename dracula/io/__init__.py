"""Files in and out: spectra, catalogues, matrices, tables and models."""
