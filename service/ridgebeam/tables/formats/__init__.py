"""How cells are stored: a file for each format."""
