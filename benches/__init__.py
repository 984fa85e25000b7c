"""Times every feature of a sumfac server, and checks what it timed."""
