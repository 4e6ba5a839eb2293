"""Stands before Milvus Lite, and answers as a cluster does.

Each rule names the file of milvus-io/milvus that it follows. The limits are those of Milvus's manual and of
its milvus.yaml. None of this is taken from our code.
"""
# ruff: noqa: N802

import base64
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
from pymilvus import MilvusClient
from pymilvus.grpc_gen import common_pb2, milvus_pb2, schema_pb2

MESSAGE_BYTES = 64 * 2**20
QUERY_NODES = 4
_UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]
_KEEPALIVE = [
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]
_METHODS = milvus_pb2.DESCRIPTOR.services_by_name["MilvusService"].methods_by_name
# pkg/util/merr/errors.go and utils.go
_RETRIABLE = {1, 2, 4, 8, 12, 103, 106}
_LEGACY_CODES = {1: "NotReadyServe", 8: "RateLimit", 9: "ForceDeny", 503: "NoReplicaAvailable"}


class _RefusedError(Exception):
    def __init__(self, code, reason):
        legacy = _LEGACY_CODES.get(code, "UnexpectedError")
        self.status = common_pb2.Status(
            code=code, error_code=legacy, reason=reason, retriable=code in _RETRIABLE
        )


def _class_of(message):
    return getattr(common_pb2 if message.name == "Status" else milvus_pb2, message.name)


def _as_dict(pairs):
    return {pair.key: pair.value for pair in pairs}


def _id_of(collection):
    return zlib.crc32(collection.encode())


class ClusterProxy(grpc.GenericRpcHandler):
    def __init__(self, upstream, token):
        self._channel = grpc.insecure_channel(upstream, _UNLIMITED)
        self._authorization = base64.b64encode(token.encode()).decode()
        self._server = grpc.server(ThreadPoolExecutor(32), [self], options=_UNLIMITED + _KEEPALIVE)
        self.server = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        self.replicas = {}
        """The resource group of each replica of each loaded collection."""
        self._fields, self._unbuilt, self._interim = {}, {}, set()
        self.reset()
        self.client = MilvusClient(f"http://{self.server}", token=token, dedicated=True)
        """An operator's own."""

    def reset(self):
        self.requests = []
        """The method's name and the request, for searches and queries."""
        self.is_small_cloud_plan = False
        """Whether to act as Zilliz Cloud's Free and Serverless plans (docs.zilliz.com/docs/limits)."""
        self.polls_to_build = 0
        """How often a flushed collection's indexes are described before they are built."""
        self._failures = []

    def fail(self, methods, code, *, after=0):
        """Answer one call of these methods with an error code, after so many others."""
        self._failures.append([methods, code, after])

    @property
    def failures_left(self):
        return len(self._failures)

    def uses_interim_index(self, collection):
        """Whether its segments were loaded before they were indexed (segcore/IndexConfigGenerator.cpp)."""
        return collection in self._interim

    def stop(self):
        self.client.close()
        self._server.stop(0)

    def service(self, call):
        method = _METHODS[call.method.rpartition("/")[2]]
        reply_class = _class_of(method.output_type)

        def forward(request):
            return reply_class.FromString(self._channel.unary_unary(call.method)(request.SerializeToString()))

        def handle(data, context):
            given = dict(call.invocation_metadata).get("authorization", "")
            if given != self._authorization:
                context.abort(grpc.StatusCode.UNAUTHENTICATED, f"auth check failure for {given}")
            try:
                self._fail_if_asked(method.name)
                answer = getattr(self, f"_on_{method.name}", lambda request, forward: forward(request))
                reply = answer(_class_of(method.input_type).FromString(data), forward)
                assert max(len(data), reply.ByteSize()) <= MESSAGE_BYTES
            except _RefusedError as error:
                reply = error.status if reply_class is common_pb2.Status else reply_class(status=error.status)
            except AssertionError as error:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"past a cluster's limit: {error}"[:500])
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            return reply.SerializeToString()

        return grpc.unary_unary_rpc_method_handler(handle)

    def _fail_if_asked(self, method):
        if self._failures and method in (failure := self._failures[0])[0]:
            failure[2] -= 1
            if failure[2] < 0:
                self._failures.pop(0)
                raise _RefusedError(failure[1], f"error {failure[1]}")

    def _on_GetVersion(self, request, forward):
        return milvus_pb2.GetVersionResponse(version="2.6.4")

    def _on_CreateCollection(self, request, forward):
        fields = schema_pb2.CollectionSchema.FromString(request.schema).fields
        lengths = [int(pair.value) for field in fields for pair in field.type_params if pair.key == "dim"]
        assert len(request.collection_name) <= 255 and len(fields) <= 64
        assert 1 <= len(lengths) <= 4 and all(2 <= length <= 32_768 for length in lengths), lengths
        self._fields[request.collection_name] = {field.name: field for field in fields}
        return forward(request)

    def _on_DescribeCollection(self, request, forward):
        """internal/proxy/service_provider.go"""
        reply, name = forward(request), request.collection_name
        if reply.status.code == 100:
            reason = f"can't find collection[database=default][collection={name}]"
            reply.status.CopyFrom(common_pb2.Status(error_code="CollectionNotExists", reason=reason))
        reply.collectionID = _id_of(name)
        for field in reply.schema.fields:  # Lite forgets their mmap settings.
            field.type_params.extend(
                pair for pair in self._fields[name][field.name].type_params if pair.key == "mmap.enabled"
            )
        return reply

    def _on_AlterCollection(self, request, forward):
        self._require_released_for_mmap(request)
        return forward(request)

    def _on_AlterCollectionField(self, request, forward):
        self._require_released_for_mmap(request)
        self._fields[request.collection_name][request.field_name].type_params.extend(request.properties)
        return common_pb2.Status()

    def _require_released_for_mmap(self, request):
        """internal/proxy/task.go"""
        if "mmap.enabled" in _as_dict(request.properties) and request.collection_name in self.replicas:
            raise _RefusedError(104, "can not alter mmap properties if collection loaded")

    def _on_LoadCollection(self, request, forward):
        """internal/querycoordv2/services.go: a load that names no replicas takes the property, or else 1."""
        name, count, groups = request.collection_name, request.replica_number, list(request.resource_groups)
        if not (count or groups):
            count = int(
                self.client.describe_collection(name)["properties"].get("collection.replica.number", 0)
            )
        if count > QUERY_NODES:
            raise _RefusedError(65_535, "nodes not enough")
        if name not in self.replicas and not self._unbuilt.get(name):
            self._interim.discard(name)
        self.replicas[name] = (
            groups if len(groups) > 1 else (groups or ["__default_resource_group"]) * (count or 1)
        )
        return forward(request)

    def _on_ReleaseCollection(self, request, forward):
        self.replicas.pop(request.collection_name, None)
        return forward(request)

    def _on_DropCollection(self, request, forward):
        reply = forward(request)
        for state in (self._fields, self.replicas):
            state.pop(request.collection_name, None)
        return reply

    def _on_GetLoadState(self, request, forward):
        """Lite calls a new collection loaded."""
        is_loaded = request.collection_name in self.replicas
        return milvus_pb2.GetLoadStateResponse(state="LoadStateLoaded" if is_loaded else "LoadStateNotLoad")

    def _on_GetReplicas(self, request, forward):
        for name, groups in list(self.replicas.items()):
            if _id_of(name) == request.collectionID:
                return milvus_pb2.GetReplicasResponse(
                    replicas=[{"resource_group_name": one} for one in groups]
                )
        raise _RefusedError(400, "replica not found")

    def _on_CreateIndex(self, request, forward):
        if self._fields[request.collection_name][request.field_name].data_type != schema_pb2.FloatVector:
            return common_pb2.Status()  # Lite has few scalar indexes, and needs none.
        for pair in request.extra_params:
            if pair.key == "index_type" and self.is_small_cloud_plan:
                pair.value = "AUTOINDEX"
        return forward(request)

    def _on_Flush(self, request, forward):
        self._unbuilt.update(dict.fromkeys(request.collection_names, self.polls_to_build))
        self._interim.update(request.collection_names)
        return forward(request)

    def _on_DescribeIndex(self, request, forward):
        """internal/datacoord/index_service.go: the state is "Finished" while newer rows are pending."""
        reply = forward(request)
        if self._unbuilt.get(request.collection_name):
            self._unbuilt[request.collection_name] -= 1
            for index in reply.index_descriptions:
                index.indexed_rows, index.pending_index_rows = 0, index.total_rows
        return reply

    def _on_Upsert(self, request, forward):
        for field in request.fields_data:
            assert all(len(document) <= 65_536 for document in field.scalars.json_data.data), "JSON"
            for array in field.scalars.array_data.data:
                assert len(array.long_data.data) + len(array.string_data.data) <= 4_096, "array"
                assert all(len(text.encode()) <= 65_535 for text in array.string_data.data), "text"
        return forward(request)

    def _note_read(self, method, request):
        self.requests.append((method, request))
        if request.collection_name in self._fields and request.collection_name not in self.replicas:
            raise _RefusedError(101, "collection not loaded")

    def _on_Search(self, request, forward):
        """internal/proxy/util.go, and Knowhere's hnsw_config.h"""
        self._note_read("Search", request)
        given, most = _as_dict(request.search_params), 1_024 if self.is_small_cloud_plan else 16_384
        if not 1 <= (k := int(given["topk"])) <= most:
            raise _RefusedError(
                65_535, f"topk [{k}] is invalid, it should be in range [1, {most}], but got {k}"
            )
        if (ef := json.loads(given["params"]).get("ef", k)) < k:
            raise _RefusedError(65_535, f"ef({ef}) should be larger than k({k})")
        return forward(request)

    def _on_Query(self, request, forward):
        self._note_read("Query", request)
        limit = _as_dict(request.query_params).get("limit")
        if request.output_fields == ["count(*)"]:
            assert limit is None, "a count can't have a limit"
        else:
            assert 1 <= int(limit) <= 16_384 if limit else request.expr, "limit"
        return forward(request)
