"""Squared error with a quadratic penalty: one factorization serves every λ. Nothing here is compiled."""
