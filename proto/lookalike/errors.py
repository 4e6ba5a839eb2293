"""The root of Lookalike's errors, which the small client distribution has too."""


class LookalikeError(Exception):
    """Base of every expected failure. Its message is written for the caller."""
