"""A spectrum, the table of rows, and how rows are counted, selected and split."""
