"""How a row is described, timed and printed."""
