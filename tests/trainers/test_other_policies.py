"""The policies of ai-toolkit, diffusion-pipe and OneTrainer."""

import gzip
import json

import pytest

from dsindex_client import BadRequest
from support.files import write_image


def ai_toolkit(config):
    if config["scale"] == 1 and not config["square_crop"]:
        return {"resolution": config["resolution"], "step": config["divisibility"]}
    return None


def diffusion_pipe(config):
    if "size_buckets" in config:
        return None

    def written(value, separator):
        return separator.join(map(str, value)) if isinstance(value, list) else str(value)

    query = {"resolution": written(config["resolutions"][0], "x"), "step": config["round_to_multiple"]}
    if not config["enable_ar_bucket"]:
        return query | {"enable_bucket": False}
    if "ar_buckets" in config:
        return query | {"ratios": ",".join(written(ratio, ":") for ratio in config["ar_buckets"])}
    return query | {"min_ar": config["min_ar"], "max_ar": config["max_ar"], "count": config["num_ar_buckets"]}


def onetrainer(config):
    return {"resolution": config["resolution"], "step": config["quantization"]}


@pytest.mark.parametrize(
    ("name", "query_for", "statable"),
    [("ai-toolkit", ai_toolkit, 6), ("diffusion-pipe", diffusion_pipe, 6), ("onetrainer", onetrainer, 8)],
)
def test_policy_equals_the_real_trainer_on_every_reference_row(served, folder, shared, name, query_for, statable):
    reference = json.loads(gzip.decompress((shared / "reference" / f"{name}-buckets.json.gz").read_bytes()))
    cases = [case for case in reference["cases"] if query_for(case["config"])]
    assert len(cases) == statable
    for case in cases:
        policy, rows = query_for(case["config"]) | {"policy": name}, case["assignments"]
        expected = [tuple(side for side in row[2:] if side) for row in rows]  # diffusion-pipe has no resized size
        placed = served.client.assign([row[:2] for row in rows], policy)
        assert [place[: len(expected[0])] for place in placed] == expected
        assert served.client.assign([row["size"] for row in case["degenerate"]], policy) == [None, None]
        buckets = served.client.buckets(folder, policy, sync="exact")["buckets"]
        assert [[bucket["width"], bucket["height"]] for bucket in buckets] == sorted(case["buckets"])
    for config in reference["invalid_configs"]:
        assert served.get("/v1/buckets", dir=folder, policy=name, **query_for(config)).status == 422


@pytest.mark.parametrize(
    ("flags", "exif", "bucket"),
    [
        (["ai-toolkit"], "apply", (192, 320)),
        (["ai-toolkit", "--exif", "ignore"], "ignore", (320, 192)),
        (["onetrainer"], "apply", (832, 1280)),
        (["diffusion-pipe", "--min-ar", 0.5, "--max-ar", 2, "--count", 7], "ignore", (1296, 816)),
    ],
)
def test_exif_is_treated_as_the_trainer_does_even_where_a_cache_names_the_size(serve, data, flags, exif, bucket):
    write_image(data / "a.jpg", 300, 200, orientation=6)
    (data / "a_0300x0200_flux.npz").touch()
    daemon = serve(data, ready=False)
    summary = json.loads(daemon.run("buckets", data, "--json", "--policy", *flags).stdout)
    assert summary["exif"] == exif and "trainer_default" not in summary
    assert [(each["width"], each["height"]) for each in summary["buckets"] if each["images"]] == [bucket]
    policy = {key: summary[key] for key in ("policy", "min_ar", "max_ar", "count")}
    policy |= {"exif": exif} if "--exif" in flags else {}
    assert [(row.bucket_width, row.bucket_height) for row in daemon.client.assignments(data, policy)] == [bucket]
    assert [batch.bucket for batch in daemon.client.batches(data, policy)] == [bucket]


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"policy": "ai-toolkit", "resolution": "1024x768"}, "one number"),
        ({"policy": "ai-toolkit", "no_upscale": True}, "does not take `no_upscale`"),
        ({"policy": "onetrainer", "resolution": "512,768"}, "one resolution at a time"),
        ({"policy": "diffusion-pipe"}, "either `ratios`"),
        ({"policy": "diffusion-pipe", "min_ar": 0.5, "max_ar": 2}, "either `ratios`"),
        ({"policy": "diffusion-pipe", "ratios": "1:1", "count": 3}, "either `ratios`"),
        ({"policy": "diffusion-pipe", "ratios": "1:1", "resolution": 7}, "a side of 0"),
        ({"policy": "musubi", "min_ar": 0.5}, "does not take `min_ar`"),
    ],
)
def test_a_policy_that_is_unclear_or_that_the_trainer_rejects_is_refused_with_the_cause(served, policy, cause):
    with pytest.raises(BadRequest, match=cause):
        served.client.assign([(640, 480)], policy)
