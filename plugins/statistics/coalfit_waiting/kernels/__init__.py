"""The compiled loops over genealogies."""
