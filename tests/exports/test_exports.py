import csv
import json
import os
import tomllib

import pyarrow.parquet as pq
import pytest
from PIL import Image

from dsindex.jobs import JobError
from dsindex.jobs.exports import export
from dsindex.jobs.exports.request import Request

CUSTOM = {"policy": "custom", "sizes": "64x64,128x64"}


def add(path, size=(30, 20), caption=None, ending=".txt"):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", size).save(path)
    if caption is not None:
        path.with_suffix(ending).write_bytes(caption if isinstance(caption, bytes) else caption.encode())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def data(folder):
    add(folder / "a.png", caption="\ufeff猫, one\r\ntwo\u2028three\r\n")
    add(folder / "b.jpg", (20, 40))
    add(folder / "sub/c.webp", (80, 40), "old style", ".caption")
    (folder / "broken.png").write_text("not an image")
    return folder


@pytest.fixture
def write(served, folder, tmp_path):
    def write(format, caption_extension=None):
        return export(format, Request(served.client, folder, tmp_path / "out", caption_extension=caption_extension))

    return write


def test_sd_scripts_gets_every_image_with_its_size_and_caption(write, data, tmp_path):
    assert "3 images (1 with no .txt or .caption caption)" in write("sd-scripts")
    assert lines(tmp_path / "out") == [
        {"image_path": f"{data}/a.png", "caption": "猫, one\ntwo\u2028three", "image_size": [30, 20]},
        {"image_path": f"{data}/b.jpg", "caption": "", "image_size": [20, 40]},
        {"image_path": f"{data}/sub/c.webp", "caption": "old style", "image_size": [80, 40]},
    ]


def test_a_webp_that_sd_scripts_cached_one_pixel_short_keeps_its_cache(write, data, tmp_path):
    (data / "sub/c_0079x0039_flux.npz").touch()
    (data / "a_0029x0019_flux.npz").touch()
    write("sd-scripts")
    assert [line["image_size"] for line in lines(tmp_path / "out")] == [[30, 20], [20, 40], [79, 39]]


def test_captions_can_have_any_extension(write, data, tmp_path):
    (data / "b.prompt").write_text("not indexed")
    write("jsonl", "prompt")
    assert [line["caption"] for line in lines(tmp_path / "out")] == [None, "not indexed", None]


def test_parquet_names_are_relative_to_the_folder(write, data, tmp_path):
    write("parquet")
    rows = pq.read_table(tmp_path / "out").to_pylist()
    assert [row["filename"] for row in rows] == ["a.png", "b.jpg", "sub/c.webp"]
    assert rows[2] == {"filename": "sub/c.webp", "caption": "old style", "width": 80, "height": 40}


def test_csv_cells_stay_text(write, folder, tmp_path):
    captions = ["=1+1", "\t@SUM(A1)", "-2", "+x", 'a "b",\nc;=1']
    for number, caption in enumerate(captions):
        add(folder / f"{number}.png", caption=caption)
    write("csv")
    with open(tmp_path / "out", newline="") as file:
        cells = [row["caption"] for row in csv.DictReader(file)]
    assert cells == ["'=1+1", "'@SUM(A1)", "'-2", "'+x", captions[-1]]


@pytest.mark.parametrize("format", ["sd-scripts", "musubi", "jsonl", "csv"])
def test_a_name_that_is_not_utf_8_still_leads_to_its_file(write, folder, tmp_path, format):
    add(image := folder / "caf\udce9\n.png", caption="x")
    write(format)
    with open(tmp_path / "out", newline="", errors="surrogateescape") as file:
        (row,) = csv.DictReader(file) if format == "csv" else map(json.loads, file)
    assert (row.get("path") or row["image_path"], row["caption"]) == (str(image), "x")


@pytest.mark.parametrize(
    ("name", "caption", "cause"),
    [
        ("a.png", b"caf\xe9", r"a.txt is not UTF-8 \(byte 3\)"),
        ("\udce9.png", "x", "export jsonl"),
        ("", "", "no images"),
    ],
)
def test_an_export_that_would_be_wrong_names_the_cause_and_writes_nothing(
    write, folder, tmp_path, name, caption, cause
):
    if name:
        add(folder / name, caption=caption)
    with pytest.raises(JobError, match=cause):
        write("parquet")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("format", "namesake", "remedy"),
    [("musubi", "sub/a.jpg", "--policy optimal"), ("sd-scripts", "a.jpg", "Rename"), ("parquet", "a.jpg", "Rename")],
)
def test_images_that_would_share_a_cache_are_refused(write, data, tmp_path, format, namesake, remedy):
    add(data / namesake)
    with pytest.raises(JobError, match=f"{namesake}.* the same stem.*{remedy}"):
        write(format)
    assert not os.listdir(tmp_path)
    assert write("jsonl").startswith("Wrote 4 images")


def test_the_last_line_counts_the_cells_that_were_kept_from_being_formulas(write, data):
    add(data / "d.png", caption="@artist")
    assert write("csv").endswith(
        "1 cell starts like a formula, and got a leading ' for spreadsheets. For a script, export jsonl."
    )


def test_each_bucket_is_a_musubi_dataset_and_namesakes_are_kept_apart(served, data, tmp_path):
    add(data / "sub/a.jpg", (80, 40))
    export("musubi", Request(served.client, data, tmp_path / "my.toml", policy=CUSTOM))
    config = tomllib.loads((tmp_path / "my.toml").read_text())
    assert config["general"]["enable_bucket"] is False
    found = [
        (dataset["resolution"], [line["image_path"] for line in lines(tmp_path / dataset["image_jsonl_file"])])
        for dataset in config["datasets"]
    ]
    assert found == [
        ([64, 64], [f"{data}/b.jpg"]),
        ([128, 64], [f"{data}/a.png", f"{data}/sub/c.webp"]),
        ([128, 64], [f"{data}/sub/a.jpg"]),
    ]
    assert len({dataset["cache_directory"] for dataset in config["datasets"]}) == 3


def test_one_bucket_list_in_the_way_keeps_all_from_being_written(served, data, tmp_path):
    (tmp_path / "128x64.jsonl").write_text("mine")
    with pytest.raises(JobError, match="--force"):
        export("musubi", Request(served.client, data, tmp_path, policy=CUSTOM))
    assert os.listdir(tmp_path) == ["128x64.jsonl"]


def test_the_command_overwrites_only_with_force_and_refuses_options_that_do_nothing(served, data, tmp_path):
    (out := tmp_path / "out.csv").write_text("mine")
    command = "export", "csv", data, "--out", out
    for more, cause in ([], "--force"), (["--force", "--ratios=1:1"], "export musubi"):
        refused = served.run(*command, *more)
        assert (refused.returncode, cause in refused.stderr, out.read_text()) == (1, True, "mine")
    assert served.run(*command, "--force").stdout.startswith("Wrote 3 images")
    assert "b.jpg" in out.read_text()
