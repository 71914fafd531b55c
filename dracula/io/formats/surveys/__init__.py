"""Surveys and pipelines with layouts of their own. Each module holds one's recognition, masks and conventions."""
