import pytest

from support.drives import DRIVES


@pytest.fixture
def mount(serve, tmp_path):
    """mount(name, **attributes) gives a mounted drive, or skips."""
    drives = []

    def make(name, **attributes):
        if reason := DRIVES[name].why_unavailable():
            pytest.skip(reason)
        drives.append(drive := DRIVES[name](tmp_path / name))
        vars(drive).update(attributes)
        drive.mount()
        return drive

    yield make
    for drive in drives:
        drive.close()
