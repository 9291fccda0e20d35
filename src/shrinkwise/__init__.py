"""Regularized linear models with a validated λ and a certified optimum."""
