"""The RPCs, by topic. Each public method is the RPC of that name: see ``service.proto``."""
