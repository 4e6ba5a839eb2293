"""The vocabulary of the feature ``words``."""
