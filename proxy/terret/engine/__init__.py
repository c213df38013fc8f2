"""One turn, with no I/O: prepare, ask, realize, decide, release, record."""
