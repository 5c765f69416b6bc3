"""What cells mean: a file for each kind."""
