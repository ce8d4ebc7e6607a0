"""Units, wording and the terminal. Nothing heavy is imported here."""
