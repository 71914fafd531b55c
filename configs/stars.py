"""Train the stellar classifier on survey FITS files. The MK classes come from their headers."""

SPECTRA = "spectra"
PREPROCESS_preset = "star"

CLASSIFY_preset = "default"
CLASSIFY_classes = ["A", "F", "G", "K", "M"]
