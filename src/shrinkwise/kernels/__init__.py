"""Numba functions on plain arrays. Importing any module here loads Numba, so callers import on use."""
