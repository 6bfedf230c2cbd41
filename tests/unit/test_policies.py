import gzip
import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsindex.buckets import Histogram, Params, optimal
from dsindex.errors import Invalid
from dsindex.trainers.registry import build


def place(policy, sizes):
    return np.column_stack(policy.place(*np.array(sizes, np.int64).reshape(-1, 2).T)).tolist()


def query_for(trainer, config):
    names = {
        "bucket_reso_steps": "step",
        "min_bucket_reso": "min_side",
        "max_bucket_reso": "max_side",
        "bucket_no_upscale": "no_upscale",
    }
    query = {names.get(key, key): value for key, value in config.items() if key not in ("reso_steps", "error")}
    return query | {"policy": trainer, "resolution": "{}x{}".format(*config["resolution"])}


@pytest.mark.parametrize("trainer", ["musubi", "sd-scripts"])
def test_policy_equals_the_real_trainer_on_every_reference_row(serve, data, shared, trainer):
    reference = json.loads(gzip.decompress((shared / "reference" / f"{trainer}-buckets.json.gz").read_bytes()))
    daemon = serve(data)
    for case in reference["cases"]:
        policy, rows = query_for(trainer, case["config"]), case["assignments"]
        unassigned = [row["size"] for row in case.get("degenerate", [])]
        unassigned += [row[:2] for row in case.get("zero_side", []) + case.get("raises", [])]
        expected = [tuple(row[2:]) for row in rows] + [None] * len(unassigned)
        assert daemon.client.assign([row[:2] for row in rows] + unassigned, policy) == expected
        assert [[row["width"], row["height"]] for row in daemon.client.buckets(data, policy)["buckets"]] == case[
            "buckets"
        ]
    for invalid in reference["invalid_configs"]:
        assert daemon.get("/v1/buckets", dir=data, **query_for(trainer, invalid.get("config", invalid))).status == 422


def test_musubi_at_1024_has_its_65_buckets_and_settles_ties_as_floats_do():
    policy = build(Params())
    assert (len(policy.buckets), policy.buckets[0], policy.buckets[-1]) == (65, (512, 2048), (2048, 512))
    assert [row[:2] for row in place(policy, [(939, 1386), (939, 1440)])] == [[832, 1248]] * 2


def test_sd_scripts_gives_no_bucket_where_it_would_crash_or_give_a_zero_side():
    policy = build(Params(policy="sd-scripts", resolution="512", no_upscale=True))
    assert place(policy, [(500, 63), (63, 500), (0, 9), (500, 300)]) == [[0] * 4] * 3 + [[448, 256, 500, 300]]
    assert place(build(Params(policy="sd-scripts", resolution="512")), [(791, 280)])[0][:2] == [832, 256]


@pytest.mark.parametrize("ratios", ["1:1,4:3,3:4", " 1 : 1 , 4/3; 3x4 ", "1 1.33 .75", "1:1,4:3,8:6,3:4,"])
def test_ratios_are_read_as_people_type_them(ratios):
    assert build(Params(policy="custom", ratios=ratios)).buckets == [(880, 1168), (1024, 1024), (1168, 880)]


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        (Params(policy="custom"), "needs `ratios`"),
        (Params(policy="custom", ratios="1,33"), "Decimals take a point"),
        (Params(policy="custom", ratios="4:0"), "not a ratio"),
        (Params(policy="custom", sizes="1000x1000"), "not a multiple"),
        (Params(policy="custom", sizes="1024,768"), "one side only"),
        (Params(policy="musubi", ratios="1:1"), "does not take `ratios`"),
        (Params(policy="optimal"), "needs `count`"),
        (Params(policy="sd-scripts", resolution="2048"), "max_side"),
        (Params(policy="musubi", resolution="31"), "at least 32x32"),
    ],
)
def test_bad_parameters_are_refused_with_the_reason(params, complaint):
    with pytest.raises(Invalid, match=complaint):
        build(params)


def lost(buckets, size):
    ratio = size[0] / size[1]
    return min(1 - min(w / h / ratio, ratio / (w / h)) for w, h in buckets)


sides = st.integers(20, 4000)


@given(st.tuples(sides, sides), st.sampled_from([8, 16, 64]))
def test_custom_buckets_are_aligned_within_the_area_and_each_image_loses_least(size, step):
    policy = build(Params(policy="custom", step=step, ratios="1:1,4:3,3:4,16:9,9:16,21:9"))
    assert all(w % step == h % step == 0 and w * h <= 1024**2 for w, h in policy.buckets)
    (row,) = place(policy, [size])
    assert lost([row[:2]], size) == pytest.approx(lost(policy.buckets, size))
    assert row[2] >= row[0] and row[3] >= row[1]


@given(st.lists(st.tuples(sides, sides, st.integers(1, 50)), min_size=1, max_size=8), st.integers(1, 3))
def test_optimal_equals_brute_force(rows, count):
    params = Params(policy="optimal", resolution="512", step=64, count=count)
    every = range(64, 2049, 64)
    choices = [(w, h) for w in every for h in every if 0.95 * 512**2 <= w * h <= 512**2 and max(w / h, h / w) <= 16]
    assert set(optimal.candidates(params)) == set(choices)

    def total(buckets):
        return sum(images * lost(buckets, size) for *size, images in rows)

    chosen = build(params, Histogram.of(rows)).buckets
    assert len(chosen) <= count
    assert total(chosen) == pytest.approx(min(map(total, itertools.combinations(choices, count))), abs=1e-7)
