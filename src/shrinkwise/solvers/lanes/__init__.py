"""Solvers that follow the path from one λ to the next, in each lane: the full data, and each training fold."""
