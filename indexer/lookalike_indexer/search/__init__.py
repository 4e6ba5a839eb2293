"""From a query to its hits: plan, candidates, re-rank, collect. docs/search.md describes the steps."""
