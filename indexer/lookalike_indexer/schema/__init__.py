"""What an index holds for each picture, and how that was made."""
