"""What a team would run in place of Ridgebeam. Each runs in a process of its own."""
