"""Storage for the rows of a problem, behind a few operations."""
