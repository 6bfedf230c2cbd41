"""Roots that come and go while the daemon runs."""

import json

import pytest

from dsindex_client import NotFound, Unauthorized
from support.files import write_image


def test_serve_takes_no_new_roots_unless_it_is_allowed_to(serve, data, tmp_path):
    daemon = serve(data)
    assert daemon.post("/v1/roots", {"path": str(tmp_path)}).status == 403
    assert daemon.request("DELETE", "/v1/roots", path=data).status == 403
    with pytest.raises(Unauthorized, match="--allow-new-roots"):
        daemon.client.add_root(tmp_path)
    assert [root["path"] for root in json.loads(daemon.run("roots", "--json").stdout)["roots"]] == [str(data)]


def test_a_root_inside_or_around_another_and_one_that_comes_back_cost_no_rereading(serve, slow_drive):
    drive = slow_drive()
    for name in "sets/cats/a.png", "sets/cats/young/b.png":
        write_image(drive.backing / name, 8, 8)
    sets, daemon = drive.path / "sets", serve("--allow-new-roots")
    assert daemon.client.add_root(sets / "cats") == {"root": str(sets / "cats"), "added": True}
    daemon.client.sync(sets / "cats")
    with drive.counting() as used:
        assert daemon.client.add_root(sets / "cats/young") == {"root": str(sets / "cats"), "added": False}
        assert daemon.run("roots", "add", sets).stdout == f"Serving {sets}.\n"
        assert len(daemon.sizes(sets, "exact")) == 2
        assert "as part of" in daemon.run("roots", "remove", sets / "cats").stderr
        assert daemon.run("roots", "remove", sets).returncode == 0
        with pytest.raises(NotFound):
            daemon.sizes(sets)
        daemon.client.add_root(sets / "cats")
        assert len(daemon.restart().sizes(sets / "cats", "exact")) == 2
    assert used["open"] == 0
    assert daemon.run("roots").stdout == f"{sets / 'cats'}: ready, 2 images\n"


def test_a_path_that_is_no_folder_is_refused_and_so_is_another_sites_page(serve, data):
    daemon, image = serve("--allow-new-roots"), write_image(data / "a.png", 8, 8)
    replies = [daemon.post("/v1/roots", {"path": str(path)}) for path in (image, data / "typo", "relative", "/a\0")]
    assert [reply.status for reply in replies] == [404, 404, 422, 422]
    assert daemon.request("DELETE", "/v1/roots", headers={"Origin": "http://site.example"}, path=data).status == 400
    assert daemon.client.status()["roots"] == []
