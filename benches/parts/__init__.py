"""The parts that can be chosen on the command line. Each has a `run`."""
