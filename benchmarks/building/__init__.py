"""How fast pictures and vectors get into an index."""
