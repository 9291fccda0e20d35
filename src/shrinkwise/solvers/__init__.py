"""One solver per kind of problem; `choice` picks among them."""
