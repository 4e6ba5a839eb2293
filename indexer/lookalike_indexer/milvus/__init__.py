"""Publishing an index to Milvus, and reading it from there. docs/milvus.md describes the design."""
