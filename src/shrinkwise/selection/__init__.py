"""Choosing λ: grids, folds, scores and rules, and the λ that meets a budget or a dof."""
