"""Every kind of write, in random order, against a model in plain dictionaries."""

import copy
import json
import os
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from unittest import mock

import pyarrow as arrow
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pyarrow import parquet

import lookalike
from lookalike_indexer.building import Destination
from lookalike_indexer.records import content_hash
from tests.fixtures.studio import Studio

PRODUCTS = ("mug", "cup")
names = st.sampled_from([f"{number}.bmp" for number in range(4)])
uploads = st.sampled_from(["u1", "u2"])
picks = st.integers(0, 50)
fields = st.dictionaries(st.sampled_from(["a", "b", "c"]), st.integers(0, 1), max_size=2)
kills = st.none() | st.integers(0, 3)


class Killed(BaseException):
    pass


class Writes(RuleBasedStateMachine):
    """A picture is a seed for its pixels and a number for its tags. No two files share their pixels."""

    def __init__(self, folder, syncs):
        super().__init__()
        self.studio, self.numbers = Studio(folder).serve(), count(1)
        self.handles = [lookalike.open(self.studio.collection.folder), lookalike.connect(self.studio.address)]
        self.builder, self.link = self.handles[syncs], folder / "latest"
        self.builder.add_feature("mine", 1, distance="dot", required=False)
        self.disk, self.model, self.exported = {}, {}, None
        for name in ("album/anchor.bmp", "album/0.bmp", "album/1.bmp", "album/2.bmp", "other/0.bmp"):
            self.write(name, (next(self.numbers), 0))
        for number in range(4):
            self.write(f"shop/{number}.bmp", (next(self.numbers), 0))
        self.link.symlink_to(self.studio.root / "album")
        self.build_folder(self.studio.root / "album", "album")
        self.build_folder(self.studio.root / "other", "other")
        self.build_catalogue([0, 1, 2, 3], 3, None, None)

    def teardown(self):
        with closing(self.studio), self.handles[0], self.handles[1]:
            assert self.studio.collection.verify() == []

    @property
    def db(self):
        """Callers take turns in the folder and through the server."""
        self.handles.reverse()
        return self.handles[0]

    def data(self, picture):
        return self.studio.picture(picture[0]) + b"tag" * picture[1]

    def write(self, name, picture):
        self.studio.put(name, self.data(picture))
        self.disk[name] = picture

    def new_record(self, **parts):
        record = {"picture": None, "file": None, "kept": False, "fields": {}, "vector": None, "product": ""}
        return record | {"serial": next(self.numbers)} | parts

    def pick(self, number):
        return list(self.model)[number % len(self.model)]

    def with_photos(self, ids):
        return [id for id, record in self.model.items() if id in ids or record["product"] in ids]

    def set_fields(self, ids, given, remove=()):
        for id in self.with_photos(ids):
            kept = {name: value for name, value in self.model[id]["fields"].items() if name not in remove}
            self.model[id]["fields"] = kept | given

    @invariant()
    def the_index_is_the_model(self):
        collection, found = self.studio.collection, {}
        for record in collection.page(size=1_000).records:
            vector = collection.vectors(record.id).get("mine")
            file = self.studio.name(record.source_path.decode()) or None
            assert record.id not in found
            found[record.id] = record.content_hash, file, record.given, vector and vector.item()
            if self.model.get(record.id, {}).get("kept"):
                assert content_hash(collection.read(record)) == record.content_hash
        assert found == {
            id: (
                content_hash(self.data(one["picture"])) if one["picture"] else b"",
                *(one[part] for part in ("file", "fields", "vector")),
            )
            for id, one in self.model.items()
        }

    # What happens to the files.

    @rule(name=names)
    def add_or_edit_a_file(self, name):
        self.write(f"album/{name}", (next(self.numbers), 0))

    @rule(old=names, new=names, retag=st.booleans())
    def rename_a_file(self, old, new, retag):
        if picture := self.disk.pop(f"album/{old}", None):
            self.studio.move(f"album/{old}", f"album/{new}")
            self.disk[f"album/{new}"] = picture
            if retag:
                self.write(f"album/{new}", (picture[0], picture[1] + 1))

    @rule(one=names, other=names, retag=st.booleans())
    def swap_files(self, one, other, retag):
        for old, new in ((one, "spare.bmp"), (other, one), ("spare.bmp", other)):
            self.rename_a_file(old, new, retag)

    @rule(name=names)
    def delete_a_file(self, name):
        if self.disk.pop(f"album/{name}", None):
            (self.studio.root / "album" / name).unlink()

    @rule(folder=st.sampled_from(["album", "other"]))
    def point_the_link_and_build(self, folder):
        self.link.unlink()
        self.link.symlink_to(self.studio.root / folder)
        self.build_folder(self.link if self.files_of(folder) else self.studio.root / folder, folder)

    # Builds and syncs.

    def run_build(self, path, kill, meanwhile=None, **options):
        """A commit is all or nothing, so a kill at any moment leaves what a stop before a commit does."""
        commit, commits = Destination.commit, count()

        def interrupted(destination, *arguments):
            if (number := next(commits)) == kill:
                raise Killed
            if meanwhile and number == 0:
                meanwhile()
            return commit(destination, *arguments)

        with suppress(Killed), mock.patch.object(Destination, "commit", interrupted):
            assert (first := self.builder.index(path, **options)).failed == []
            held = [one.source_path for one in self.studio.collection.page(size=1_000).records]
            found = [one for one in map(os.fsdecode, held) if Path(one).is_file()]
            below = sum(Path(one).resolve().parent == path.resolve() for one in found)
            assert first.added + first.updated + first.unchanged == below
        again = self.builder.index(path, **options)
        assert again.failed == []
        assert kill is not None or (again.added, again.updated, again.removed) == (0, 0, 0)

    def files_of(self, folder):
        return {id: one for id, one in self.model.items() if (one["file"] or "").startswith(f"{folder}/")}

    @rule(prune=st.booleans(), kill=kills, pick=st.none() | picks)
    def build(self, prune, kill, pick):
        self.build_folder(self.studio.root / "album", "album", prune, kill, pick)

    def build_folder(self, path, folder, prune=False, kill=None, pick=None):
        disk = {name: picture for name, picture in self.disk.items() if name.startswith(f"{folder}/")}
        records, showing = self.files_of(folder), {picture[0]: name for name, picture in disk.items()}
        moves = {
            id: name
            for id, one in records.items()
            if (name := showing.get(one["picture"][0], one["file"])) != one["file"]
        }
        victims = {id: other for id in moves for other in records if records[other]["file"] == moves[id]}
        victims = {id: other for id, other in victims.items() if other not in moves}

        calm = [id for id in records if id not in (*victims, *victims.values())]
        note = f"note{next(self.numbers)}"

        def another_caller_writes():
            if pick is not None and calm:
                self.db.update_metadata(id := calm[pick % len(calm)], {note: 1})
                self.set_fields([id], {note: 1})

        self.run_build(path, kill, another_caller_writes, prune=prune)

        refilled = set(moves.values())
        for id, other in victims.items():
            mover, victim = records[id], records[other]
            is_alike = victim["fields"].keys() <= mover["fields"].keys()
            differs = mover["fields"] | victim["fields"] != mover["fields"]
            is_named = not id.endswith(".bmp")  # As a second overwritten record of one path is.
            if mover["file"] not in refilled and not (is_alike and differs) and not is_named:
                del moves[id]  # The victim's file was edited.
                victim["fields"] = mover["fields"] | victim["fields"]
                victim["vector"] = victim["vector"] or mover["vector"]
                if (
                    mover["vector"] in (None, victim["vector"])
                    and mover["fields"].items() <= victim["fields"].items()
                ):
                    del records[id]
                elif mover["file"] not in disk:  # It stays for what it alone has.
                    assert self.db.delete(id) == (not prune)
                    del records[id]
            else:
                victim["file"] += ".overwritten"
        for id in self.files_of(folder):
            del self.model[id]
        for id, one in records.items():
            one["file"] = moves.get(id, one["file"])
            if one["file"] in disk or not prune:
                one["picture"] = disk.get(one["file"], one["picture"])
                id = str(self.studio.root / one["file"])
                self.model[
                    next(filter(lambda id: id not in self.model, [id, *(f"{id}#{n}" for n in range(2, 9))]))
                ] = one
        for name in disk.keys() - {one["file"] for one in records.values()}:
            self.model[str(self.studio.root / name)] = self.new_record(picture=disk[name], file=name)

    @rule(
        order=st.permutations(range(4)),
        split=st.integers(1, 3),
        price=st.none() | st.integers(1, 2),
        kill=kills,
    )
    def build_catalogue(self, order, split, price, kill):
        rows = dict(zip(PRODUCTS, (order[:split], order[split:]), strict=True))
        lines = [
            f"{id},{'|'.join(f'{n}.bmp' for n in photos)},{price or ''}\n" for id, photos in rows.items()
        ]
        (table := self.studio.folder / "shop.csv").write_text("id,images,price\n" + "".join(lines))
        self.run_build(self.studio.root / "shop", kill, metadata=table, only_listed=True)

        before = copy.deepcopy(self.files_of("shop"))
        for id in before:
            del self.model[id]
        listed = {
            f"{id}#{n + 1}" if n else id: (id, photo) for id in rows for n, photo in enumerate(rows[id])
        }
        for id, (product, photo) in listed.items():
            file = f"shop/{photo}.bmp"
            own = [
                one for old, one in before.items() if (one["product"] or old, one["file"]) == (product, file)
            ]
            record = own[0] if own else before.get(id)
            if not own and record and record["file"] in [f"shop/{number}.bmp" for number in rows[product]]:
                record = None  # It has followed its picture to another place in the row.
            if record and id == product and id in before:
                record["fields"] = before[id]["fields"] | record["fields"]
            if record is None:
                # Which unlisted record a new id takes over, if any, is the build's choice.
                stored = self.studio.collection.get(id)
                vector = self.studio.collection.vectors(id).get("mine")
                record = self.new_record(fields=stored.given, vector=vector and vector.item())
                kin = [
                    one["fields"].keys() for old, one in before.items() if (one["product"] or old) == product
                ]
                assert not kin or any(names - {"price"} <= stored.given.keys() for names in kin)
            record |= {"picture": self.disk[file], "file": file, "product": "" if id == product else product}
            record["fields"] = {name: value for name, value in record["fields"].items() if name != "price"}
            record["fields"] |= {"product": product} | ({"price": price} if price else {})
            self.model[id] = record

    # Callers.

    @rule(id=uploads, given=fields, keep=st.booleans())
    def upload(self, id, given, keep):
        picture = next(self.numbers), 0
        self.db.upsert(self.data(picture), id=id, metadata=given, keep_image=keep)
        self.model.setdefault(id, self.new_record()).update(picture=picture, kept=keep)
        self.set_fields([id], given)

    @rule(id=uploads | picks, given=fields)
    def give_a_vector(self, id, given):
        id, vector = id if isinstance(id, str) else self.pick(id), next(self.numbers)
        assert self.db.upsert_many([id], vectors={"mine": [[vector]]}, metadata=[given]).failed == []
        self.model.setdefault(id, self.new_record())["vector"] = vector
        self.set_fields([id], given)

    @rule(pick=picks, given=fields, remove=st.sampled_from(["a", "b", "c"]))
    def update_by_id(self, pick, given, remove):
        self.db.update_metadata(id := self.pick(pick), given, remove=remove)
        self.set_fields([id], given, [remove])

    @rule(value=st.integers(0, 1), given=fields, deletes=st.booleans())
    def write_by_filter(self, value, given, deletes):
        ids = [id for id, one in self.model.items() if one["fields"].get("a") == value]
        if deletes and not any(id.endswith(("anchor.bmp", "other/0.bmp")) for id in ids):
            assert self.db.delete(where=f"a = {value}") == len(self.with_photos(ids))
            self.model = {id: one for id, one in self.model.items() if id not in self.with_photos(ids)}
        else:
            self.db.update(f"a = {value}", given, remove="c")
            self.set_fields(ids, given, ["c"])

    @rule(pick=picks)
    def delete(self, pick):
        if not (id := self.pick(pick)).endswith("anchor.bmp"):
            gone = self.with_photos([id])
            assert self.db.delete(id) == len(gone)
            self.model = {id: one for id, one in self.model.items() if id not in gone}

    @rule()
    def export(self):
        self.studio.collection.export(self.studio.folder / "export.parquet")
        self.exported = copy.deepcopy(self.model)

    @precondition(lambda self: self.exported)
    @rule(pick=picks, edit=fields)
    def import_the_old_export(self, pick, edit):
        """Without the files whose records have gone, which would come back beside their successors."""
        table = parquet.read_table(self.studio.folder / "export.parquet")
        is_same = {
            id: self.model.get(id, {}).get("serial") == one["serial"] for id, one in self.exported.items()
        }
        rows = [row for row in table.to_pylist() if not self.exported[row["id"]]["file"] or (
            is_same[row["id"]] and not self.exported[row["id"]]["file"].startswith("shop")
        )]  # fmt: skip
        if not rows:
            return
        edited = rows[pick % len(rows)]
        edited["metadata"] = json.dumps(json.loads(edited["metadata"]) | edit)
        parquet.write_table(
            arrow.Table.from_pylist(rows, table.schema), file := self.studio.folder / "in.parquet"
        )
        with lookalike.open(self.studio.collection.folder) as db:
            assert db.import_parquet(file).failed == []
        for row in rows:
            old, id = self.exported[row["id"]], row["id"]
            if not is_same[id]:
                record = self.model.setdefault(id, copy.deepcopy(old) | {"kept": False})
                record["picture"] = record["picture"] or old["picture"]
                record["vector"] = old["vector"] or record["vector"]
                self.set_fields([id], old["fields"])
            if row is edited:
                self.set_fields(
                    [id], {name: value for name, value in edit.items() if old["fields"].get(name) != value}
                )


@pytest.mark.filterwarnings("ignore::lookalike.Notice")
@pytest.mark.parametrize("syncs", [False, True], ids=["builds", "syncs"])
def test_what_a_write_does_not_name_stays(tmp_path_factory, syncs):
    examples = int(os.environ.get("LOOKALIKE_EXAMPLES", 15))
    run_state_machine_as_test(
        lambda: Writes(Path(tmp_path_factory.mktemp("writes")), syncs),
        settings=settings(max_examples=examples, stateful_step_count=30, phases=[Phase.generate]),
    )
