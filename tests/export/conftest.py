import pytest

from tests.helpers import samevoice


@pytest.fixture(scope="session")
def exported(run, tmp_path_factory):
    """The run's export with both graphs. Tests must not change it."""
    out = tmp_path_factory.mktemp("export") / "model"
    samevoice("export", run, "--int8", out=out, license="CC BY 4.0")
    return out
