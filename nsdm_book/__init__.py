"""What the chapters need besides `nsdm_lib`. Its dependencies are the `book` extra."""
