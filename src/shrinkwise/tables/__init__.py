"""Files and frames become named terms, and the same recipe is replayed at prediction."""
