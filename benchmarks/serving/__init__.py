"""Whole calls through the library, gRPC, HTTP and the command, alone and under load."""
