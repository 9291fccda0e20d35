"""Pictures of models and paths, as Matplotlib figures and as HTML."""
