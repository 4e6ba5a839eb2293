"""The service that every interface calls, and its gRPC server."""
