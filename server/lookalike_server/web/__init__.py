"""The web page, its JSON calls and the thumbnail URLs."""
