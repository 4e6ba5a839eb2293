"""The errors that the algorithms raise, which are those of every other layer."""

from lookalike_core.errors import *  # noqa: F403
