"""The calls without a server. Only these modules need more than gRPC and protobuf."""
