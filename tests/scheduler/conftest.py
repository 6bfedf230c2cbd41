import logging

import pytest


@pytest.fixture(autouse=True)
def no_unexpected_error(caplog):
    """The indexer survives its own bugs, and only logs them."""
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
