"""`motewise sweep`: a `plan` of runs, each one `run` by some `workers`, and their `results`."""
