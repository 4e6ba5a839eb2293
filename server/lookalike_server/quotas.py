"""What one call, and all calls together, may ask of a server."""

UPLOAD_BYTES = 64 * 2**20
RENDERED_PIXELS = 400_000_000
REPLY_BYTES = 256 * 2**20
QUICK_CALLS = 96
SLOW_CALLS = 32
VECTOR_BYTES = 2**20
DELETED_IDS = 100_000
