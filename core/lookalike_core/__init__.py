"""What every layer shares: errors, limits, threads, memory accounting and names for array types."""
