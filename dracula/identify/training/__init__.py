"""Training the typer."""
