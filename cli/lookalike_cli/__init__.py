"""The ``lookalike`` command. Heavy modules are imported inside the commands, so that it starts at once."""
