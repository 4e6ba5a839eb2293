"""Collections of pictures: LMDB records, FAISS indexes, bulk builds and ranking."""
