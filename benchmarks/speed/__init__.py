"""One module for each section of `run.py`, and the data, peers and timing that they share."""
