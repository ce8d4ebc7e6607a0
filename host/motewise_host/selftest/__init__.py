"""`motewise selftest`: tries attached boards, and reports what they can do."""
