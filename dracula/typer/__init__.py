"""Type, redshift and age of a supernova from one spectrum. It runs in NumPy; models/typer_training trains it."""
