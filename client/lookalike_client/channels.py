"""How both clients connect."""

import json

from google.protobuf.descriptor_pb2 import MethodOptions

from lookalike.v1.service_pb2 import DESCRIPTOR

DEFAULT_ADDRESS = "127.0.0.1:50051"
DEFAULT_TIMEOUT = 60.0

_SERVICE = DESCRIPTOR.services_by_name["Lookalike"]
# A write is never repeated: the first try may have taken effect, and another writer's after it.
_RETRIES = {
    "name": [
        {"service": _SERVICE.full_name, "method": method.name}
        for method in _SERVICE.methods
        if method.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS
    ],
    "retryPolicy": {
        "maxAttempts": 3,
        "initialBackoff": "0.1s",
        "maxBackoff": "1s",
        "backoffMultiplier": 3,
        "retryableStatusCodes": ["UNAVAILABLE"],
    },
}
OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.service_config", json.dumps({"methodConfig": [_RETRIES]})),
)
