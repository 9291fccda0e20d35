"""Classes and counts: one Newton loop around the least-squares solvers."""
