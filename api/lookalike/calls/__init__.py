"""The calls, by topic. ``Database`` has them all, and ``Toolkit`` those that need no index."""
