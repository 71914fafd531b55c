"""One module per command: config and workspace in, files out."""
