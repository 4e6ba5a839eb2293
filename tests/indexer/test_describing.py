from lookalike_indexer.describing import ComputedColumns
from lookalike_vision.geometry import Size


def test_a_record_of_format_2_is_recognised_although_its_scene_lacks_newer_parts():
    columns = {"signature": b"one", "content": b"two", "scene": b"maps"}
    stored = ComputedColumns(b"file", 1, Size(8, 8), None, columns)
    retagged = stored._replace(columns=columns | {"scene": b"maps and bounds"}, pixel_hash=b"pixels")
    assert retagged.has_pixels_of(stored)
    assert not retagged._replace(columns=columns | {"content": b"other"}).has_pixels_of(stored)
