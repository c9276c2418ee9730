import pytest

from samevoice.experiment.augmentation_data import training_data
from samevoice.run.data import RunData


@pytest.fixture(scope="session")
def few_clips(run):
    """24 training clips of the finished run, with its noises and responses."""
    prepared = RunData.read(run)
    return training_data(prepared.table("train").head(24), prepared.table("sounds"), run / "packed")
