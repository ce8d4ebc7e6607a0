"""Self-contained HTML reports: the page kit, and one module per report."""
