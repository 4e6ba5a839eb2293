"""Random moves, swaps, copies, edits, deletions, offline folders and kills, against a plain model."""

import os
from collections import Counter
from contextlib import closing, suppress
from itertools import count
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from lookalike_indexer import building
from lookalike_indexer.records import content_hash
from lookalike_indexer.storage.store import Store
from tests.fixtures.studio import Studio

FOLDERS = ("a", "b", "c")
PLACES = [(folder, number) for folder in FOLDERS for number in range(3)]
places = st.sampled_from(PLACES)


class Killed(BaseException):
    pass


class Picture(NamedTuple):
    content: bytes
    written: int
    """When the file was written, which no other file shares. A rename keeps it."""


class Known(NamedTuple):
    picture: Picture
    id: str
    owner: int | None
    """The metadata. Each record gets a number of its own."""


class Archive(RuleBasedStateMachine):
    def __init__(self, studio, id_from):
        super().__init__()
        self.studio, self.id_from, self.numbers = studio, id_from, count(1)
        self.disk, self.offline, self.known = {}, set(), {}
        studio.put("anchor.bmp", 0)  # Pruning refuses a root without pictures.
        for folder in FOLDERS:
            (studio.root / folder).mkdir()
        for place, seed in zip(PLACES[:7], (1, 2, 3, 4, 4, 5, 4), strict=True):
            self.write(place, studio.picture(seed))
        self.build(prune=False)

    def path(self, place):
        return self.studio.root / place[0] / f"{place[1]}.bmp"

    def visible(self):
        return {place: picture for place, picture in self.disk.items() if place[0] not in self.offline}

    def write(self, place, data):
        if place[0] not in self.offline:
            self.path(place).write_bytes(data)
            os.utime(self.path(place), ns=(0, written := next(self.numbers)))
            self.disk[place] = Picture(content_hash(data), written)

    @rule(place=places)
    def add_or_edit(self, place):
        self.write(place, self.studio.picture(100 + next(self.numbers)))

    @rule(old=places, new=places)
    def copy(self, old, new):
        if old in self.visible():
            self.write(new, self.path(old).read_bytes())

    @rule(old=places, new=places)
    def move(self, old, new):
        if old in self.visible() and new[0] not in self.offline:
            self.path(old).rename(self.path(new))
            self.disk[new] = self.disk.pop(old)

    @rule(one=places, other=places)
    def swap(self, one, other):
        if {one, other} <= self.visible().keys():
            spare = one[0], 99
            for old, new in ((one, spare), (other, one), (spare, other)):
                self.move(old, new)

    @rule(folder=st.sampled_from(FOLDERS), step=st.sampled_from((-1, 1)))
    def renumber(self, folder, step):
        for number in (1, 2) if step < 0 else (1, 0):
            self.move((folder, number), (folder, number + step))

    @rule(place=places)
    def delete(self, place):
        if place in self.visible():
            self.path(place).unlink()
            del self.disk[place]

    @rule(name=st.sampled_from(FOLDERS), as_link=st.booleans())
    def drop_or_restore_drive(self, name, as_link):
        folder, away = self.studio.root / name, self.studio.folder / name
        if name in self.offline:
            folder.unlink() if folder.is_symlink() else folder.rmdir()
            away.rename(folder)
        else:
            folder.rename(away)
            folder.symlink_to("nowhere") if as_link else folder.mkdir()
        self.offline ^= {name}

    @rule(prune=st.booleans())
    def build(self, prune):
        assert self.studio.index(prune=prune, id_from=self.id_from).failed == []
        self.check(self.observed(), prune)
        again = self.studio.index(prune=prune, id_from=self.id_from)
        assert (again.added, again.updated, again.removed, self.studio.requests) == (0, 0, 0, [])
        self.adopt()

    @rule(commits=st.integers(0, 4), prune=st.booleans(), resume=st.booleans())
    def kill_a_build(self, commits, prune, resume):
        """A commit is all or nothing, so a kill at any moment leaves what a stop before a commit does."""
        write, tried = Store.write, count()

        def dying(store):
            if next(tried) >= commits:
                raise Killed
            return write(store)

        with (
            suppress(Killed),
            mock.patch.object(Store, "write", dying),
        ):
            self.studio.index(prune=prune, id_from=self.id_from)
        if resume:
            return self.build(prune)
        # No owner has gone to another picture but by an edit in place, and none is lost that is still needed.
        found, before = self.observed(), {one.owner: (place, one) for place, one in self.known.items()}
        for place, one in found.items():
            if one.owner:
                old_place, old = before[one.owner]
                assert one.picture.content == old.picture.content or place == old_place
        owners = {one.owner for one in found.values()}
        kept = Counter(one.picture.content for one in self.known.values() if one.owner in owners)
        on_disk = Counter(picture.content for picture in self.visible().values())
        for one in self.known.values():
            assert one.owner in owners or kept[one.picture.content] >= on_disk[one.picture.content]
        return self.adopt()

    def check(self, found, prune):
        """The rules of docs/indexing.md, written plainly."""
        disk = self.visible()
        assert {place: found[place].picture for place in disk} == disk
        doubtful = set(FOLDERS) - {folder for folder, _ in disk}
        stayed = {
            place
            for place, one in self.known.items()
            if place in disk and disk[place].content == one.picture.content
        }
        assert all(found[place].owner == self.known[place].owner for place in stayed)
        vacated = {place: one for place, one in self.known.items() if place not in stayed}
        homeless = disk.keys() - stayed

        settled, moved = set(stayed), set()
        for content in {one.picture.content for one in vacated.values()}:
            olds = {one.owner: place for place, one in vacated.items() if one.picture.content == content}
            news = {place for place in homeless if disk[place].content == content}
            renamed = {disk[place] for place in news}
            sure = {
                owner
                for owner, place in olds.items()
                if place[0] not in doubtful or vacated[place].picture in renamed
            }
            heirs = {place: found[place].owner for place in news if found[place].owner in sure}
            assert len(set(heirs.values())) == len(heirs) == min(len(sure), len(news))
            for place in news:  # A file that was moved over its twin is known to the records of both.
                claims = {owner for owner in sure if vacated[olds[owner]].picture == disk[place]}
                assert not claims or heirs.get(place) in claims
            for place, owner in heirs.items():
                old = vacated[olds[owner]]
                is_path = old.id == str(self.path(olds[owner]))
                assert found[place].id == (self.new_id(place) if is_path or self.id_from else old.id)
            settled |= heirs.keys()
            moved |= {olds[owner] for owner in heirs.values()}

        for place in disk.keys() - settled:
            if place in vacated and place not in moved:
                assert (found[place].owner, found[place].id) == (vacated[place].owner, vacated[place].id)
            else:
                lenders = [one for at, one in vacated.items() if at[0] in doubtful and at not in moved]
                twins = {one.owner for one in lenders if one.picture.content == disk[place].content}
                assert found[place].owner in {None, *twins}
                assert found[place].id == self.new_id(place)
        left = {
            place: one
            for place, one in vacated.items()
            if place not in disk and place not in moved and (not prune or place[0] in doubtful)
        }
        assert {place: one for place, one in found.items() if place not in disk} == left

    def new_id(self, place):
        return f"{place[0]}/{place[1]}.bmp" if self.id_from else str(self.path(place))

    def observed(self):
        by_path = {os.fsencode(self.path(place)): place for place in PLACES}
        records = [one for one in self.studio.records().values() if one.path in by_path]
        assert len({one.path for one in records}) == len(records)
        return {
            by_path[one.path]: Known(
                Picture(one.content_hash, one.modified_ns), one.id, one.given.get("owner")
            )
            for one in records
        }

    def adopt(self):
        seen = set()
        for one in self.observed().values():
            if one.owner is None or one.owner in seen:
                self.studio.collection.update_metadata(one.id, {"owner": next(self.numbers)})
            seen.add(one.owner)
        self.known = self.observed()

    def teardown(self):
        with closing(self.studio):
            self.build(prune=True)


@pytest.mark.parametrize(("id_from", "batch"), [(None, 1), ("relative", 3)])
def test_a_record_follows_its_picture(tmp_path_factory, monkeypatch, id_from, batch):
    monkeypatch.setattr(building, "BATCH_FILES", batch)  # So that swaps and kills meet the ends of batches.
    examples = int(os.environ.get("LOOKALIKE_EXAMPLES", 20))
    run_state_machine_as_test(
        lambda: Archive(Studio(tmp_path_factory.mktemp("studio")), id_from),
        settings=settings(max_examples=examples, stateful_step_count=25, phases=[Phase.generate]),
    )
