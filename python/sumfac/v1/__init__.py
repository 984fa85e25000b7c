"""Generated from proto/sumfac/v1."""
