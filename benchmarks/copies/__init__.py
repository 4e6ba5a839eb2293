"""How well `duplicates` and `match` find copies."""
