"""The stellar classifier as Jiang et al. 2021 published it, on their A against M task."""

SPECTRA = "spectra"
PREPROCESS_preset = "star"

CLASSIFY_preset = "paper"
CLASSIFY_classes = ["A", "M"]
