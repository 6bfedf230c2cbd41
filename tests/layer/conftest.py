import pytest

from layer.programs import fill
from trainers.fixtures import folder, polled, served  # noqa: F401


@pytest.fixture
def cats(polled, tmp_path):  # noqa: F811
    """On a root whose daemon learns of no change by itself, so that only the layer can."""
    return fill(polled.dir / tmp_path.name / "cats")
