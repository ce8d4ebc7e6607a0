"""`make papers`: the three papers' examples and claims, run again and set out on one page."""
