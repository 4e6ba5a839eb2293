"""The limits of a Milvus cluster with its default settings. Milvus Lite enforces few of them."""

HITS = 16_384
"""The most candidates that a search takes from one vector field, and the most entities in a query."""
SAFE_HITS = 1_000
"""Every Milvus returns this many entities at once, even Zilliz Cloud's smaller plans."""
TEXT_BYTES = 65_535
JSON_BYTES = 65_536
ARRAY_ITEMS = 4_096
VECTOR_FIELDS = 4
DIMENSIONS = 32_768
MESSAGE_BYTES = 64 * 2**20

BATCH_BYTES = MESSAGE_BYTES // 4
"""What one message is filled to."""
