"""Makes an index, and changes which features, bins and models it has."""
