"""The `repair` strategy: move the pods whose place breaks a rule, or misses a preference."""
