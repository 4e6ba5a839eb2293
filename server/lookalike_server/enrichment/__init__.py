"""What a reply can hold besides its hits: crops, masks, collages, palettes and relationships."""
