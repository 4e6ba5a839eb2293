import lookalike
from tests.fixtures.printed import png, printed


def test_a_published_index_finds_printed_words_and_gives_their_lines(tmp_path, target):
    with lookalike.open(tmp_path / "idx", create=True, features=["color", "ocr"]) as db:
        db.upsert(png(printed("Quarterly report", "Revenue grew")), id="slide")
        db.upsert(png(printed("Boarding pass")), id="ticket")
        db.publish(target)
    with lookalike.open(target) as published:
        [hit] = published.search(text="revenve", ocr=True)
        assert (hit.id, hit.line.text) == ("slide", "Revenue grew")
        assert hit.ocr.text == "Quarterly report\nRevenue grew"
