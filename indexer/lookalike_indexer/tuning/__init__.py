"""Changes an index's default ranking: learns one from labels or pairs, or saves weights."""
