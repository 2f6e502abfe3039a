"""The programs that are profiled, and the files that are read."""
