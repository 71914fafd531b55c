"""The engine that measures lines: emission, troughs and indices. A preset only lists its lines for it."""
