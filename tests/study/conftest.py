import pytest

from samevoice.study.cells import CellTask
from tests.helpers import samevoice, tiny_study


@pytest.fixture
def trained(monkeypatch):
    """The cells that are trained during a test."""
    run = CellTask.run
    seen = []

    def watched(task):
        seen.append(task.cell)
        return run(task)

    monkeypatch.setattr(CellTask, "run", watched)
    return seen


@pytest.fixture(scope="session")
def finished(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    samevoice("study", "iberian_ecapa", **tiny_study(corpus, out))
    return out
