"""The work of each route, free of any framework: shared by HTTP and the command line."""
