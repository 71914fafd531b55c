"""The commands that work without a project: each takes the config's path, the `--set` keys and the terminal."""
