"""WebDataset tars in the daemon, and what `pack` and `export` write for the real libraries."""

import gzip
import io
import json
import random
import shutil
import tarfile
import zipfile

import pytest

from shards.builders import REFERENCE, needs_reference, picture, write
from shards.tars import as_webdataset_reads, tar

NOISE = random.Random(0).randbytes(300_000)


def shard(count, first=0, padding=b""):
    fields = {"cls": b"1", "jpg": picture(64, 32, "JPEG") + padding, "txt": b"a cat"}
    members = {f"{n:06}.{field}": data for n in range(first, first + count) for field, data in fields.items()}
    return tar(members, tarfile.PAX_FORMAT)


def kinds(client, folder):
    return sorted(
        (each["path"].rpartition("/")[2], each["kind"]) for each in client.problems(folder, sync="exact")["problems"]
    )


@needs_reference
def test_every_reference_tar_has_its_state_and_the_samples_that_webdataset_gives(client, folder):
    expected = json.loads((REFERENCE / "webdataset/expected.json").read_text())["files"]
    assert len(expected) == 26
    for number, (name, wanted) in enumerate(expected.items()):
        place = folder / str(number)
        write(place, {"a" + name[name.index(".") :]: (REFERENCE / "webdataset" / name).read_bytes()})
        ((found,),) = (each["shards"] for each in client.shards(place, sync="exact")["sets"])
        assert (found["state"], found["layout"]) == (wanted["state"], wanted["layout"]), name
        assert found["wids_samples"] in (wanted["wids_samples"], None), name
        samples = client.samples(place)["samples"]
        assert [sample["key"] for sample in samples] == [sample["key"] for sample in wanted["samples"]], name
        for sample, real in zip(samples, wanted["samples"], strict=True):
            members = sorted(real["members"].values(), key=lambda member: member["offset"])
            assert sample["offset"] == members[0]["header_offset"], name
            assert 0 <= sample["offset"] + sample["length"] - members[-1]["offset"] - members[-1]["size"] < 512
            sizes = [(member["width"], member["height"]) for member in members if "width" in member]
            assert (sample["width"], sample["height"]) == (*sizes, (None, None))[0], name
        named = {"ok": [], "zero_tail": ["shard_zero_tail"]}.get("zero_tail" if "zero" in name else wanted["state"])
        assert [kind for _, kind in kinds(client, place)] == (
            named if named is not None else [f"shard_{wanted['state']}"]
        )


def test_a_numbered_series_is_one_set_whose_samples_count_in_buckets(client, folder, dsindex):
    write(folder, {"train-000000.tar": shard(3), "train-000001.tar": shard(3, 3), "train-000002.tar": shard(1, 6)})
    (found,) = client.shards(folder, sync="exact")["sets"]
    assert [found[key] for key in ("format", "name", "samples", "fields")] == [
        "webdataset",
        "train",
        7,
        ["cls", "jpg", "txt"],
    ]
    assert [(row["index"], row["key"]) for row in client.samples(folder, start=2, limit=2)["samples"]] == [
        (2, "000002"),
        (3, "000003"),
    ]
    assert (client.buckets(folder)["images"], client.buckets(folder, shards=True)["images"]) == (0, 7)
    assert kinds(client, folder) == []
    (folder / "train-000001.tar").unlink()
    write(
        folder,
        {
            "train-000002.tar": shard(3) + shard(3),
            "train-000003.tar": tar(dict.fromkeys(["a.jpg", "b.jpg", "a.txt"], b"")),
        },
    )
    assert [kind for _, kind in kinds(client, folder)] == ["shard_missing", "shard_trailing_data", "shard_scattered"]
    assert "Redo 1-2. The next number is 4." in dsindex("shards", folder)
    assert "webdataset stops there without an error" in dsindex("check", folder, fails=True)


def test_a_key_that_is_not_utf_8_survives(client, folder):
    write(folder, {"a.tar": tar({"caf\udce9.jpg": picture(3, 2), "caf\udce9.\udcff": b""}, tarfile.GNU_FORMAT)})
    assert [row["key"] for row in client.samples(folder, sync="exact")["samples"]] == ["caf\udce9"]


def test_a_tar_of_large_images_costs_about_one_read_a_sample(slow_drive, serve):
    drive = slow_drive()
    write(drive.backing, {"00000.tar": shard(100, padding=NOISE)})
    with drive.counting() as used:
        assert serve(drive.path).client.buckets(drive.path, shards=True)["images"] == 100
    assert used["open"] == 1 and used["read"] <= 115


def test_tars_that_are_no_dataset_raise_no_alarm_and_are_not_read_through(slow_drive, serve):
    drive, zipped = slow_drive(), io.BytesIO()
    zipfile.ZipFile(zipped, "w").writestr("data.pkl", NOISE * 20)
    home = {
        f"home/{word}{n}/{name}": NOISE[n:] for n, word in enumerate("abcdefgh" * 5) for name in ("notes.txt", "run")
    }
    model = {"config.json": b"{}", "model-00001-of-00002.safetensors": NOISE * 40}
    files = {
        "home-001.tar": tar(home),
        "home-003.tar.gz": gzip.compress(tar(home), 1)[:-999],
        "home-004.tar": tar(home)[:99_999],
        "model.tar.gz": gzip.compress(tar(model), 1),
        "checkpoint.pth.tar": zipped.getvalue(),
        "photos-backup.tar": shard(50, padding=NOISE)[:-20_000],
    }
    write(drive.backing, files)
    with drive.counting() as used:
        client = serve(drive.path).client
    assert (client.shards(drive.path)["sets"], kinds(client, drive.path)) == ([], [])
    assert used["read"] < 40 < min(len(files["model.tar.gz"]), len(files["home-003.tar.gz"])) // 2**17


@pytest.fixture
def packed(folder, dsindex):
    files = {
        "cat/a.b.jpg": picture(60, 30, "JPEG"),
        "cat/a.b.txt": "un café".encode(),
        f"dog/{'long' * 40}.bmp": picture(30, 60, "BMP"),
        "loose.webp": picture(40, 40, "WEBP"),
    }
    dsindex("pack", "webdataset", write(folder / "in", files), "--out", folder / "out", "--shard-samples", 2)
    return folder / "out"


PACKED = [
    ("loose.webp", -1, "", (40, 40)),
    ("cat/a.b.jpg", 0, "un café", (60, 30)),
    (f"dog/{'long' * 40}.bmp", 1, "", (30, 60)),
]


def test_webdataset_decodes_what_pack_writes(client, packed):
    import webdataset

    samples = list(
        webdataset.WebDataset(f"{packed}/data-{{00000..00001}}-of-00002.tar", shardshuffle=False).decode("pil")
    )
    images = [sample[field] for sample, field in zip(samples, ("webp", "jpg", "png"), strict=True)]
    assert [
        (s["json"]["path"], s["cls"], s["txt"], image.size) for s, image in zip(samples, images, strict=True)
    ] == PACKED
    assert (samples[2]["json"]["bucket_width"], samples[2]["json"]["bucket_height"]) == (720, 1456)
    indexed = client.samples(packed, sync="exact")["samples"]
    assert [(row["key"], row["width"]) for row in indexed] == [(s["__key__"], s["json"]["width"]) for s in samples]
    for row, sample in zip(indexed, samples, strict=True):
        piece = (packed / row["shard"]).read_bytes()[row["offset"] :][: row["length"]]
        assert [each["txt"].decode() for each in as_webdataset_reads(piece)[0]] == [sample["txt"]]
    assert kinds(client, packed) == []


def test_wids_reads_every_sample_through_the_exported_index(packed, tmp_path, dsindex):
    wids = pytest.importorskip("wids", reason="`make wids` installs it")
    assert "3 samples in 2 shards" in dsindex("export", "wids", packed, "--out", tmp_path / "else where/index.json")
    dataset = wids.ShardListDataset(str(tmp_path / "else where/index.json"), cache_dir=str(tmp_path))
    samples = [dataset[number] for number in range(len(dataset))]
    assert [(s[".json"]["path"], s[".cls"], s[".txt"]) for s in samples] == [row[:3] for row in PACKED]


@needs_reference
def test_an_index_for_wids_has_its_own_counts_or_is_refused(daemon, folder, tmp_path):
    wids, refused = pytest.importorskip("wids", reason="`make wids` installs it"), set()
    for path in sorted((REFERENCE / "webdataset/names").glob("*.tar")):
        (place := folder / path.stem).mkdir()
        shutil.copy(path, place)
        if daemon.run("export", "wids", place, "--out", place / "wids.json").returncode:
            refused.add(path.stem)
            continue
        dataset = wids.ShardListDataset(str(place / "wids.json"), cache_dir=str(tmp_path))
        assert len(dataset.get_shard(0)[0]) == len(dataset)
    assert refused == {"duplicate", "long_gnu", "long_pax", "long_ustar"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.tar": gzip.compress(shard(1))}, "it is compressed"),
        ({"00000.tar": shard(1), "00002.tar": shard(1)}, "00001.tar: it is missing"),
        ({"a#1.tar": shard(1)}, "for a URL"),
        ({"a.txt": b""}, "holds no WebDataset shards"),
    ],
)
def test_an_index_that_wids_could_not_use_is_not_written(folder, dsindex, files, cause):
    assert cause in dsindex("export", "wids", write(folder, files), "--out", folder / "wids.json", fails=True)
    assert not (folder / "wids.json").exists()
