"""Stands before Milvus Lite, and refuses what a cluster with its default settings would.

The figures are those of Milvus's page on limits and of its milvus.yaml, and are not taken from our code.
"""

import base64
from concurrent.futures import ThreadPoolExecutor

import grpc
from pymilvus import MilvusClient
from pymilvus.grpc_gen import milvus_pb2, schema_pb2

MESSAGE_BYTES = 64 * 2**20
_UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


class StrictProxy(grpc.GenericRpcHandler):
    def __init__(self, upstream, token):
        self.requests = []
        """The method's name and the request, for searches and queries."""
        self._channel = grpc.insecure_channel(upstream, _UNLIMITED)
        self._authorization = base64.b64encode(token.encode()).decode()
        self._server = grpc.server(ThreadPoolExecutor(32), [self], options=_UNLIMITED)
        self.server = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        self.client = MilvusClient(
            f"http://{upstream}", grpc_options={"grpc.keepalive_permit_without_calls": 0}
        )

    def stop(self):
        self.client.close()
        self._server.stop(0)

    def service(self, call):
        def forward(data, context):
            given = dict(call.invocation_metadata).get("authorization", "")
            if given != self._authorization:
                context.abort(grpc.StatusCode.UNAUTHENTICATED, f"auth check failure for {given}")
            try:
                self._check(call.method.rpartition("/")[2], data)
                reply = self._channel.unary_unary(call.method)(data)
                assert max(len(data), len(reply)) <= MESSAGE_BYTES
            except AssertionError as error:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"past a cluster's limit: {error}"[:500])
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            return reply

        return grpc.unary_unary_rpc_method_handler(forward)

    def _check(self, method, data):
        if method == "CreateCollection":
            request = milvus_pb2.CreateCollectionRequest.FromString(data)
            fields = schema_pb2.CollectionSchema.FromString(request.schema).fields
            lengths = [int(pair.value) for field in fields for pair in field.type_params if pair.key == "dim"]
            assert len(request.collection_name) <= 255 and len(fields) <= 64
            assert 1 <= len(lengths) <= 4 and all(2 <= length <= 32_768 for length in lengths), lengths
        elif method == "Upsert":
            for field in milvus_pb2.UpsertRequest.FromString(data).fields_data:
                assert all(len(document) <= 65_536 for document in field.scalars.json_data.data), "JSON"
                for array in field.scalars.array_data.data:
                    assert len(array.long_data.data) + len(array.string_data.data) <= 4_096, "array"
                    assert all(len(text.encode()) <= 65_535 for text in array.string_data.data), "text"
        elif method == "Search":
            self.requests.append((method, request := milvus_pb2.SearchRequest.FromString(data)))
            assert 1 <= int({pair.key: pair.value for pair in request.search_params}["topk"]) <= 16_384, (
                "topk"
            )
        elif method == "Query":
            self.requests.append((method, request := milvus_pb2.QueryRequest.FromString(data)))
            limit = {pair.key: pair.value for pair in request.query_params}.get("limit")
            if request.output_fields == ["count(*)"]:
                assert limit is None, "a count can't have a limit"
            else:
                assert 1 <= int(limit) <= 16_384 if limit else request.expr, "limit"
