"""The daemon on the file server, and a program on a share with `--map`: it sees what a stock run would."""

import subprocess

import pytest

from layer.programs import command, fill, run

SHARES = "nfs3", "nfs4", "smb"
READ = """
    from PIL import Image
    import numpy
    def look(): show(open("0.txt").read(), Image.open("0.png").size, sorted(numpy.load("0.npz")))
"""


@pytest.fixture(params=SHARES)
def share(request, mount, serve):
    """The drive, and the arguments of `run` that have its server answer."""
    drive = mount(request.param)
    fill(drive.backing)
    daemon = serve(drive.backing, "--poll-interval", 3600)
    return drive, (daemon.url, [f"--map={drive.path}={drive.backing}"])


def test_answers_are_those_of_the_share(share):
    drive, layered = share
    source = READ + "    look(); s = os.stat('1.txt'); show(s[:7], s.st_mtime_ns, s.st_ctime_ns)"
    result = run(source, drive.path, *layered)
    assert result.shown == run(source, drive.path).shown, result.stderr
    assert (result.index["caption"], result.index["size"], result.index["cache"]) == (1, 1, 1)


def test_the_programs_own_writes_are_seen_before_the_server_has_them(share):
    drive, layered = share
    source = f"""{READ}
    held = open("0.txt", "r+"); held.write("CAPTION"); held.flush()
    look()
    Image.new("RGB", (5, 6)).save("0.png"); numpy.savez("0.npz", other=1); held.close()
    look()
    """
    result = run(source, drive.path, *layered)
    assert result.shown == [["CAPTION 0", [30, 20], ["apply_mask", "latents"]], ["CAPTION 0", [5, 6], ["other"]]]


def test_another_clients_write_is_seen_by_the_next_launch_and_soon_by_a_running_one(share):
    drive, layered = share
    other = drive.path.parent.with_name("nfs4" if drive.point == "/mnt/smb" else "smb") / drive.path.name
    source = """
        import time
        show(open("0.txt").read())
        while open("0.txt").read() != "second": time.sleep(0.05)
    """
    assert run("show(open('0.txt').read())", drive.path, *layered).shown == [["caption 0"]]
    (other / "0.txt").write_text("first")
    with subprocess.Popen(command(source, *layered), cwd=drive.path, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdout.readline() == '["first"]\n'
        (other / "0.txt").write_text("second")
        assert program.wait(120) == 0
