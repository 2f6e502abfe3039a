"""Long measurements of accuracy, outside the table. Each module has `main(arguments)`."""
