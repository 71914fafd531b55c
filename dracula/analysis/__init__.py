"""The Python calls that take a whole Model, or give one."""
