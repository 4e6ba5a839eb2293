"""Every write to records: a list of ``changes``, which ``commit`` applies inside a write transaction."""
