"""What is to be minimized: family × penalty × data, as frozen values."""
