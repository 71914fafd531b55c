"""From a folder's files to the sections of its report."""
