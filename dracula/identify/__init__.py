"""The type, redshift and age of a spectrum, from the shipped networks."""
