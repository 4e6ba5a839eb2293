"""How well each feature ranks, on labelled photos."""
