"""The rows of the table. Each module has a list of them, `ROWS`."""
