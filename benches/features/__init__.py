"""How each feature is timed, with a module for each interface."""
