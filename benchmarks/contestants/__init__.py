"""One file per contestant. Each has `call(case, workers)`, which prepares the function to time, and `answer`."""
