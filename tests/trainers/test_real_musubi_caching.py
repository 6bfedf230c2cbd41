"""The real caching scripts encode, keep and remove the same files under `dsindex run`, even if the index is wrong."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.files import write, write_image
from support.videos import write_video
from trainers import real

pytestmark = pytest.mark.skipif(bool(real.missing("musubi")), reason=real.missing("musubi"))
DATASETS = int(os.environ.get("CACHING_DATASETS", 60))
SIZES = (64, 48), (48, 96), (80, 80)


@pytest.fixture(scope="module")
def stock():
    with real.started("musubi_caching") as run:
        yield run


@pytest.fixture(scope="module")
def hooked(polled):
    with real.started("musubi_caching", "--url", polled.url) as run:
        yield run


class Dataset:
    def __init__(self, top, seed):
        self.top, self.chance, self.is_video = top, random.Random(seed), seed % 3 > 0
        chance = self.chance
        self.architecture = chance.choice(["wan", "hv", "fp"] if self.is_video else ["qi", "wan", "fp"])
        self.is_listed, self.keys = chance.random() < 0.25, {"resolution": 64, "enable_bucket": True}
        if self.is_listed or chance.random() < 0.5:
            self.keys["cache_directory"] = "cache"
        self.choose_clips()
        for stem in "a", "a_1", "b.v2", "c_00000-005", "猫", "d":
            self.add(stem)
        self.save()

    @property
    def sources(self):
        return sorted(path for path in (self.top / "in").iterdir() if path.suffix not in (".txt", ".safetensors"))

    def choose_clips(self):
        if self.is_video:
            chance = self.chance
            self.keys |= {
                "frame_extraction": chance.choice(["head", "chunk", "slide", "uniform", "full"]),
                "target_frames": chance.sample([5, 9, 14, 21], 2),
                "frame_stride": chance.randint(4, 9),
                "frame_sample": chance.randint(1, 4),
                "max_frames": chance.choice([13, 129]),
                "fp_latent_window_size": 1,
                **chance.choice([{}, {"source_fps": 30.0}, {"source_fps": 16.0}]),
            }

    def add(self, stem):
        path = (
            self.top / "in" / f"{stem}.{self.chance.choice(['mp4', 'mkv', 'avi'] if self.is_video else ['png', 'jpg'])}"
        )
        self.fill(path)
        write(path.with_suffix(".txt"), stem)

    def fill(self, path):
        self.remove(path)
        size, frames = self.chance.choice(SIZES), self.chance.choice([11, 14, 23, 32])
        if not self.is_video:
            write_image(path, *size)
        elif self.chance.random() < 0.15:
            for number in range(frames):
                write_image(path / f"{number}.png", *size)
        else:
            write_video(path, frames, *size, caption=None)

    @staticmethod
    def remove(path):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def alter(self):
        for _ in range(self.chance.randint(1, 4)):
            self.change_one_thing()
        self.save()

    def change_one_thing(self):
        chance = self.chance
        source, cache = chance.choice(self.sources), chance.choice(sorted(self.top.rglob("*.safetensors")))
        left_over = f"{source.stem}_{'00003-005_' * self.is_video}0032x0032_{self.architecture}.safetensors"
        weights = {
            lambda: self.add(chance.choice(["e", "a_2", source.stem])): 6,
            lambda: self.fill(source): 6,
            lambda: self.remove(source): 4,
            lambda: source.rename(source.with_stem(f"{source.stem}_{chance.random()}")): 1,
            lambda: source.with_suffix(".txt").unlink(missing_ok=True): 1,
            lambda: write(source.with_suffix(".txt"), b"caf\xe9"): 0.5,
            lambda: (self.remove(source), write(source, "")): 0.5,
            cache.unlink: 6,
            lambda: write(cache.with_name(left_over), cache.read_bytes()): 4,
            lambda: self.keys.update(resolution=96): 1,
            self.choose_clips: 2,
        }
        chance.choices(list(weights), list(weights.values()))[0]()

    def save(self):
        medium = "video" if self.is_video else "image"
        where = {f"{medium}_jsonl_file": "list.jsonl"} if self.is_listed else {f"{medium}_directory": "in"}
        lines = (json.dumps({f"{medium}_path": f"in/{path.name}", "caption": "x"}) + "\n" for path in self.sources)
        write(self.top / "list.jsonl", "".join(lines))
        write(self.top / "set.json", json.dumps({"datasets": [self.keys | where | {"caption_extension": ".txt"}]}))

    def cache(self, run, top, *flags):
        result = run(top, arguments=["set.json", "--arch", self.architecture, "--num_workers", "64", *flags])
        outcome = result["datasets"]
        for stage in outcome.keys() & {"latents", "text"}:
            del outcome[stage]["seconds"]
        return outcome, [path for path in result["read"] if path.startswith("in/") and not path.endswith("tensors")]


def falsify(daemon, folder, chance):
    """Give some files a wrong size or length, which no sync will notice."""
    daemon.client.sync(folder)
    with closing(sqlite3.connect(daemon.db, timeout=30)) as index, index:
        where = "folder_id = (SELECT id FROM folders WHERE path = ?1) AND kind IN (2, 8)"
        for (name,) in index.execute(f"SELECT name FROM files WHERE {where}", [bytes(folder)]).fetchall():
            motion = json.dumps([chance.randint(1, 40), 25, 0]).encode()
            change = chance.choice(["width = 100", "content = iif(kind = 8, ?2, NULL)"])
            index.execute(f"UPDATE files SET {change} WHERE {where} AND name = ?3", [bytes(folder), motion, name])


@pytest.mark.parametrize("seed", range(DATASETS))
def test_an_altered_dataset_is_cached_as_in_a_stock_run(shared, stock, hooked, polled, tmp_path, seed):
    dataset = Dataset(polled.dir / f"altered{seed}", seed)
    assert "error" not in dataset.cache(stock, dataset.top)[0]
    dataset.alter()
    shutil.copytree(dataset.top, tmp_path / "copy")
    if seed % 4 == 3:
        falsify(polled, dataset.top / "in", dataset.chance)
    flags = "--skip_existing", *dataset.chance.choice([[], [], ["--keep_cache"]])
    expected, all_read = dataset.cache(stock, tmp_path / "copy", *flags)
    outcome, read = dataset.cache(hooked, dataset.top, *flags)
    assert outcome == expected
    assert "error" in expected or set(read) <= set(all_read)  # How far the workers get before an error is a race.


@pytest.mark.parametrize("seed", range(9))
def test_a_finished_dataset_is_not_opened_and_verify_agrees(shared, stock, hooked, polled, seed):
    dataset = Dataset(polled.dir / f"finished{seed}", seed)
    files = dataset.cache(stock, dataset.top)[0]["files"]
    outcome, read = dataset.cache(hooked, dataset.top, "--skip_existing")
    assert (outcome["files"], outcome["latents"]["encoded"], outcome["text"]["encoded"]) == (files, [], [])
    has_clips = [path for path in dataset.sources if any(name.startswith(f"{path.stem}_0") for name in files[0])]
    assert has_clips
    assert not {f"in/{path.name}" for path in has_clips if path.is_file()} & set(read)
    if seed < 2:
        with real.started("musubi_caching", "--url", polled.url, "--verify", "--strict") as verified:
            assert dataset.cache(verified, dataset.top, "--skip_existing")[0] == outcome
