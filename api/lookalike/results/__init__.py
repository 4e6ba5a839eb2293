"""What the calls return: light views of reply messages, whose pixels are drawn when first asked for."""
