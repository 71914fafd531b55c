"""The training of the shipped models, which train_typer.py runs."""
