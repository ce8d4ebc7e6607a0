"""`monitor --web`: the live page. Its server reads the log, and never writes to it."""
