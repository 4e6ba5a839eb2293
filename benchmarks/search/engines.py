"""Other vector indexes, each built once into a folder and then searched on one thread at several settings."""

import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np

BEAMS = (10, 16, 24, 32, 48, 64, 96, 128, 192)
GROUPS = 10_000

Vectors = Callable[[], np.ndarray]
"""Gives (records, length) unit vectors. It is called only if the index has still to be built."""


class Setting(NamedTuple):
    """Ways to find the places of the ten nearest vectors."""

    one: Callable[[np.ndarray], list[int]]
    many: Callable[[np.ndarray], list[list[int]]] | None = None


def metadata_of(place: int) -> dict[str, int | str]:
    """``group`` runs evenly from 0 to 9,999, for filters."""
    return {"group": place * 7919 % GROUPS, "name": f"IMG_{place:07}.jpg"}


def qdrant(folder: Path, vectors: Vectors, groups_below: int | None = None) -> Iterator[Setting]:
    """Qdrant's engine: one segment, 8-bit vectors in memory, and an index of the payload's ``group``."""
    import qdrant_edge as edge

    if _unbuilt(folder):
        full, start = vectors(), time.process_time()
        config = edge.EdgeConfig(
            edge.EdgeVectorParams(full.shape[1], edge.Distance.Dot),
            on_disk_payload=False,
            hnsw_config=edge.HnswIndexConfig(16, 100, 10_000, max_indexing_threads=1),
            quantization_config=edge.ScalarQuantizationConfig(edge.ScalarType.Int8, always_ram=True),
            optimizers=edge.EdgeOptimizersConfig(default_segment_number=1, max_segment_size=2**30),
            max_search_threads=1,
        )
        shard = edge.EdgeShard.create(str(folder), config)
        shard.update(edge.UpdateOperation.create_field_index("group", edge.PayloadSchemaType.Integer))
        for places in _batches(len(full)):
            rows = zip(places, full[places.start : places.stop].tolist(), strict=True)
            points = [edge.Point(place, vector, metadata_of(place)) for place, vector in rows]
            shard.update(edge.UpdateOperation.upsert_points(points))
            if places.stop % 50_000 == 0:
                shard.flush()  # Or its log takes as much disk as the vectors.
        shard.optimize()
        shard.flush()
        shard.close()
        _mark_built(folder, time.process_time() - start)
    if folder not in _shards:
        _shards[folder] = edge.EdgeShard.load(str(folder))
    shard = _shards[folder]
    where = groups_below and edge.Filter(
        [edge.FieldCondition("group", range=edge.RangeFloat(lt=groups_below))]
    )

    def setting(beam: int, oversampling: float) -> Setting:
        rescoring = edge.QuantizationSearchParams(rescore=True, oversampling=oversampling)
        options = {
            "filter": where,
            "params": edge.SearchParams(beam, quantization=rescoring),
            "with_payload": True,
        }

        def one(query: np.ndarray) -> list[int]:
            request = edge.SearchRequest(edge.Query.Nearest(query.tolist()), 10, **options)
            return [hit.id for hit in shard.search(request)]

        def many(queries: np.ndarray) -> list[list[int]]:
            requests = [
                edge.QueryRequest(10, query=edge.Query.Nearest(one), **options) for one in queries.tolist()
            ]
            return [[hit.id for hit in hits] for hits in shard.query_batch(edge.QueryBatchRequest(requests))]

        return Setting(one, many)

    return (setting(beam, more) for beam in BEAMS[1:] for more in (1.5, 3) if beam >= 10 * more)


_shards = {}


def zvec_graph(folder: Path, vectors: Vectors) -> Iterator[Setting]:
    """zvec's HNSW over 8-bit vectors."""
    import zvec

    if not _zvec_started:
        _zvec_started.append(zvec.init(query_threads=1, optimize_threads=1, log_dir=str(folder.parent)))
    if _unbuilt(folder):
        full = vectors()[:]
        graph = zvec.HnswIndexParam(
            m=24,
            ef_construction=100,
            quantize_type=zvec.QuantizeType.INT8,
            use_contiguous_memory=True,
        )
        fields = [
            zvec.FieldSchema("group", zvec.DataType.INT32),
            zvec.FieldSchema("name", zvec.DataType.STRING),
        ]
        column = zvec.VectorSchema("v", zvec.DataType.VECTOR_FP32, full.shape[1], index_param=graph)
        made = zvec.create_and_open(str(folder / "db"), zvec.CollectionSchema("peers", fields, column))
        for places in _batches(len(full)):
            made.insert(
                [zvec.Doc(str(n), vectors={"v": full[n].tolist()}, fields=metadata_of(n)) for n in places]
            )
        made.optimize()
        made.flush()
        del made
        _mark_built(folder)
    collection = zvec.open(str(folder / "db"))

    def setting(beam: int) -> Setting:
        wide = zvec.HnswQueryParam(ef=beam)
        return Setting(
            lambda query: [int(hit.id) for hit in collection.query(zvec.Query("v", vector=query, param=wide))]
        )

    return map(setting, BEAMS)


_zvec_started = []


def faiss_graph(folder: Path, vectors: Vectors, *, sq8: bool) -> Iterator[Setting]:
    """FAISS's HNSW32, over whole or 8-bit vectors. The two share one graph. They return no records."""
    faiss.omp_set_num_threads(1)
    if _unbuilt(folder):
        full = vectors()[:]
        flat = faiss.IndexHNSWFlat(full.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
        flat.add(full)
        small = faiss.IndexHNSWSQ(
            full.shape[1], faiss.ScalarQuantizer.QT_8bit, 32, faiss.METRIC_INNER_PRODUCT
        )
        small.train(full)
        small.storage.add(full)
        small.hnsw, small.ntotal = flat.hnsw, flat.ntotal
        faiss.write_index(flat, str(folder / "flat"))
        faiss.write_index(small, str(folder / "sq8"))
        _mark_built(folder)
    index = faiss.read_index(str(folder / ("sq8" if sq8 else "flat")))

    def setting(beam: int) -> Setting:
        wide = faiss.SearchParametersHNSW(efSearch=beam)

        def many(queries: np.ndarray) -> list[list[int]]:
            return index.search(queries, 10, params=wide)[1].tolist()

        return Setting(lambda query: many(query[None])[0], many)

    return map(setting, BEAMS)


def usearch_graph(folder: Path, vectors: Vectors) -> Iterator[Setting]:
    """With its defaults, under which it stores 16-bit numbers. It returns no records."""
    import usearch.index

    if _unbuilt(folder):
        full = vectors()[:]
        index = usearch.index.Index(ndim=full.shape[1], metric="ip")
        index.add(np.arange(len(full)), full, threads=1)
        index.save(folder / "graph")
        _mark_built(folder)
    index = usearch.index.Index.restore(folder / "graph")

    def search(query: np.ndarray, beam: int) -> list[int]:
        index.expansion_search = beam
        return index.search(query, 10, threads=1).keys.tolist()

    return (Setting(lambda query, beam=beam: search(query, beam)) for beam in BEAMS)


def lance(folder: Path, vectors: Vectors) -> Iterator[Setting]:
    """With IVF_HNSW_SQ, which its manual names for the best recall and latency."""
    import lancedb
    import pyarrow as pa

    if _unbuilt(folder):
        full = vectors()[:]
        column = pa.FixedSizeListArray.from_arrays(full.ravel(), full.shape[1])
        rows = pa.table({"row": np.arange(len(full)), "vector": column})
        table = lancedb.connect(folder).create_table("t", rows, mode="overwrite")
        table.create_index(metric="l2", index_type="IVF_HNSW_SQ", ef_construction=100)
        _mark_built(folder)
    table = lancedb.connect(folder).open_table("t")

    def search(query: np.ndarray, beam: int) -> list[int]:
        found = table.search(query).ef(beam).refine_factor(2).select(["row", "_distance"]).limit(10)
        return found.to_arrow()["row"].to_pylist()

    return (Setting(lambda query, beam=beam: search(query, beam)) for beam in (24, 48, 128))


ENGINES: dict[str, tuple[str, Callable[[Path, Vectors], Iterator[Setting]]]] = {
    "Qdrant": ("qdrant", qdrant),
    "zvec": ("zvec", zvec_graph),
    "FAISS HNSW32": ("faiss", lambda folder, vectors: faiss_graph(folder, vectors, sq8=False)),
    "FAISS HNSW32 SQ8": ("faiss", lambda folder, vectors: faiss_graph(folder, vectors, sq8=True)),
    "USearch": ("usearch", usearch_graph),
    "LanceDB": ("lance", lance),
}
"""By name: what its folder's name ends in, and how to open it."""


def _batches(count: int) -> Iterator[range]:
    return (range(count)[start : start + 1_000] for start in range(0, count, 1_000))


def _unbuilt(folder: Path) -> bool:
    """If so, it leaves the folder empty."""
    if folder.with_suffix(".built").exists():
        return False
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return True


def _mark_built(folder: Path, seconds: float = 0) -> None:
    folder.with_suffix(".built").write_text(str(seconds))


def build_seconds(folder: Path) -> float:
    """The processor time that an index took."""
    return float(folder.with_suffix(".built").read_text())
