"""How well visual relationships are detected."""
