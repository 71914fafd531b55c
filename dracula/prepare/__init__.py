"""Raw spectra to rows on one grid."""
