"""Stats, captions and listings, on each Python that a trainer may run on."""

import os
import re

import pytest

from layer.programs import run, same
from support.pythons import VERSIONS, python

ON_WINDOWS = os.name == "nt"
on_each_python = pytest.mark.parametrize("version", VERSIONS)


@on_each_python
@pytest.mark.parametrize(
    "call",
    [
        "os.stat(path)",
        "os.lstat(path)",
        "os.stat(path=path, follow_symlinks=False)",
        "os.path.exists(path)",
        "os.path.lexists(path)",
        "os.path.isdir(path)",
        "os.path.islink(path)",
        "os.path.getmtime(path)",
        "pathlib.Path(path).stat()",
        "pathlib.Path(path).is_file()",
        "glob.glob(path)",
        "list(pathlib.Path().glob(path))",
        "next(entry for entry in os.scandir() if entry.name == path).stat()",
    ],
)
def test_a_stat_is_answered_however_it_is_reached(polled, cats, version, call):
    source = f"""
        for path in "0.png", "1.txt", "2.npz":
            answer = {call}
            fields = [field for field in dir(answer) if field.startswith("st_") and "atime" not in field]
            show(type(answer), [getattr(answer, field) for field in fields] or answer)
    """
    result, stock = run(source, cats, polled.url, python=python(version)), run(source, cats, python=python(version))
    assert len(stock.shown) == 3 and result.shown == stock.shown
    # Python 3.12's Path.glob lists the folder, even for a plain name. Windows is answered only whether a file is there.
    may_ask_the_drive = (version, call[:4]) == ("3.12", "list") or (
        ON_WINDOWS and not re.search("exists|is_?[df]", call)
    )
    assert not result.drive["stat"] and (result.index["stat"] >= 3 or may_ask_the_drive)


@on_each_python
def test_odd_paths_and_arguments_act_as_ever(polled, cats, version):
    (cats / "link.txt").symlink_to("0.txt")
    (cats / "dangling.png").symlink_to("nowhere")
    (cats / "folder.png").mkdir()
    if not ON_WINDOWS:
        (cats / "\udcff.txt").write_bytes(b"\xff")
        os.utime(cats / "2.txt", (-5, -5))
    source = """
        class Text(str): pass
        here = attempt(os.open, ".", os.O_RDONLY)
        paths = ["0.txt", Text("1.txt"), b"0.txt", "0.txt/", "0.txt/.", "./0.txt", "../cats//0.txt", "none/../0.txt"]
        paths += ["0.txt/../0.txt", "0.TXT", "link.txt", "dangling.png", "folder.png", "\\udcff.txt", "2.txt", "no.txt"]
        paths += ["", "a\\0.txt", "a\\0/0.txt", "x" * 300 + ".txt", "/0.txt", None, 1.5]
        for path in paths:
            show([attempt(lambda: call(path)[:7] + call(path)[8:]) for call in (os.stat, os.lstat)])
            show([attempt(call, path) for call in (os.path.exists, os.path.isfile, os.path.isdir)])
            show(attempt(lambda: open(path).read()), attempt(lambda: len(os.listdir(path))))
        os.chdir("folder.png")
        show(attempt(lambda: os.stat("0.txt", dir_fd=here).st_size), attempt(os.listdir, here))
        show(os.path.exists("0.txt"), attempt(open, "0.txt"))
    """
    assert same(source, cats, polled.url, python=python(version)).index["caption"] >= 4


@on_each_python
def test_a_caption_reads_as_a_file_does(polled, cats, version):
    (cats / "0.txt").write_bytes("\ufeff猫\r\nsecond\rthird\u2028\n".encode())
    (cats / "1.txt").write_bytes(b"caf\xe9")
    (cats / "2.txt").write_bytes(b"")
    source = """
        for path in "0.txt", "1.txt", "2.txt":
            for options in {}, {"encoding": "utf-8-sig"}, {"errors": "replace", "newline": ""}, {"mode": "rb"}:
                with open(path, **options) as file:
                    show(type(file), repr(file), file.mode, file.name, file.seekable(), file.writable(), file.isatty())
                    show(attempt(file.readline), attempt(file.tell), attempt(list, file))
                    show(file.seek(0), attempt(file.read))
                show(file.closed, attempt(file.read), attempt(file.fileno))
            show(attempt(pathlib.Path(path).read_text), pathlib.Path(path).read_bytes())
            show(attempt(open, path, "rb", encoding="utf-8"), attempt(open, path, encoding="none"))
    """
    result = same(source, cats, polled.url, python=python(version))
    assert result.index["caption"] >= 18 and not result.drive["caption"]
    assert run("[open(f'{n}.txt', 'rb').read() for n in range(3)]; show(opened)", cats, polled.url).shown == [[[]]]


def test_a_caption_has_a_real_descriptor_for_whoever_asks(polled, cats, tmp_path):
    source = f"""
        import mmap, shutil
        with open("0.txt", "rb") as file:
            show(file.read(3), os.fstat(file.fileno()).st_size)
            show(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)[:], file.read())
        show(open(shutil.copy2("1.txt", {str(tmp_path)!r})).read())
    """
    assert same(source, cats, polled.url).index["caption"] == 2


@on_each_python
def test_listings_are_the_drives_own_and_their_entries_pass_for_real(polled, cats, version):
    (cats / "below").mkdir()
    (cats / "link.png").symlink_to("0.png")
    source = """
        show(os.listdir(), list(os.walk("../cats")), glob.glob("*.txt"), list(pathlib.Path().rglob("*.npz")))
        with os.scandir(pathlib.Path("../cats")) as entries:
            for entry in entries:
                show(entry, isinstance(entry, os.DirEntry), entry.path, os.fspath(entry), entry.inode())
                show(entry.is_dir(), entry.is_file(), entry.is_symlink(), entry.stat(follow_symlinks=False).st_size)
                show(entry.stat().st_size, entry.stat() is entry.stat(), os.path.getsize(entry))
        show(list(entries))
    """
    result = same(source, cats, polled.url, python=python(version))
    assert not result.index["listing"] and result.index["stat"] >= (12 if ON_WINDOWS else 24)


@on_each_python
def test_stand_ins_pickle_and_work_in_threads_forks_and_spawned_workers(polled, cats, version):
    source = """
        import copy, inspect, multiprocessing, pickle, shutil
        from concurrent.futures import ThreadPoolExecutor
        calls = [os.stat, os.lstat, os.scandir, os.listdir, open, io.open, os.path.isfile, pathlib.Path.exists]
        show([(call.__name__, pickle.loads(pickle.dumps(call)) is call is copy.deepcopy(call)) for call in calls])
        show(open is io.open, repr(os.stat), inspect.signature(os.stat), shutil.rmtree.avoids_symlink_attacks)
        show([os.stat in each for each in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks)])
        class Holder: stat = os.stat
        show(Holder().stat("0.txt").st_size, pickle.loads(pickle.dumps(os.stat("0.txt"))).st_mtime_ns)
        paths = [pathlib.Path(f"{n % 3}.txt") for n in range(300)]
        for method in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context(method).Pool(2) as pool:
                show(pool.map(pathlib.Path.read_text, paths), [each.st_size for each in pool.map(os.stat, paths)])
        with ThreadPoolExecutor(8) as pool:
            show(list(pool.map(pathlib.Path.read_text, paths)))
        show(calls == [os.stat, os.lstat, os.scandir, os.listdir, open, io.open, os.path.isfile, pathlib.Path.exists])
    """
    result = same(source, cats, polled.url, python=python(version))
    assert (result.index["caption"], result.drive) == (600 if ON_WINDOWS else 1200, {})


@pytest.mark.skipif(ON_WINDOWS or os.geteuid() != 0, reason="only root can turn into another user")
def test_a_caption_that_the_program_may_not_read_is_not_read_for_it(polled, cats):
    (cats / "1.txt").chmod(0o600)
    source = """
        show(open("0.txt").read())
        os.seteuid(65534)
        show(attempt(lambda: open("1.txt").read()))
        os.seteuid(0)
    """
    assert same(source, cats, polled.url).shown[1][0][0] == "PermissionError"
