"""The monitor's database: writing it, and reading it back."""
