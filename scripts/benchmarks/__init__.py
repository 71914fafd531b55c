"""The suites of scripts/benchmark.py. Each yields what it measured, and the figure."""
