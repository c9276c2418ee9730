"""Which weights a training keeps, judged on planted scores."""

import numpy as np
import pytest
import torch

from samevoice.config.loading import load_config
from samevoice.errors import UserError
from samevoice.experiment.augmentation_data import training_data
from samevoice.io.weights import weights_fingerprint, weights_of
from samevoice.run.data import RunData
from samevoice.runtime.hardware import choose_hardware
from samevoice.scoring import Speakers
from samevoice.training.choice import Validation
from samevoice.training.fit import fit
from tests.helpers import TINY_ECAPA

GOOD, POOR = 3.0, 0.8


def validation(separation, seed=0, speakers=6):
    """Each model suits some speakers better than others. Separations 3 and 0.8: 7% and 35% EER."""
    rng = np.random.default_rng(seed)
    enrol, is_target = np.arange(speakers).repeat(90), np.arange(90 * speakers) % 2 == 0
    test = np.where(is_target, enrol, (enrol + 1 + np.arange(len(enrol)) // 2 % 5) % speakers)
    own_separations = separation + 0.3 * rng.normal(size=speakers)
    scores = rng.normal(size=len(enrol)) + is_target * own_separations[enrol]
    return Validation(scores, is_target, Speakers(enrol, test, speakers))


def test_the_luckiest_of_many_equal_epochs_seldom_displaces_the_last():
    switches, is_lower = 0, 0
    for run in range(40):
        epochs = [validation(2.0, [run, epoch]) for epoch in range(20)]
        best = min(epochs, key=lambda each: each.roc.eer)
        is_lower += best.roc.eer < epochs[-1].roc.eer
        switches += best.clearly_beats(epochs[-1], best_of=20)
    assert is_lower > 30
    assert switches <= 4  # Twice the nominal 5%.


def test_six_speakers_show_that_a_model_is_spoilt():
    for seed in range(10):
        assert validation(GOOD, [seed, 0]).clearly_beats(validation(POOR, [seed, 1]))


@pytest.fixture(scope="module")
def train(run):
    prepared = RunData.read(run)
    clips = prepared.table("train").head(8)
    data = training_data(clips, prepared.table("sounds"), run / "packed")

    def train(validate=None, **changes):
        flags = TINY_ECAPA | {"number_of_epochs": 3, "batch_size": 8, "sentence_len": 0.3}
        flags |= {"precision": "fp32", "augment_prob": 0} | changes
        stages = load_config("ecapa_c512", {key: str(flags[key]) for key in flags}).stages
        return fit(stages, data, choose_hardware("cpu", "fp32"), validate)

    return train


class Judge:
    """Gives the weights that it sees these separations, in the order in which it meets them."""

    def __init__(self, *separations):
        self.separations, self.seen = separations, {}

    def __call__(self, model):
        key = weights_fingerprint(model.encoder)
        self.seen.setdefault(key, weights_of(model.encoder))
        number = list(self.seen).index(key)
        return validation(self.separations[number], seed=number)


TWO_STAGES = {"number_of_epochs": 1, "second_stage": "{number_of_epochs: 1}"}


@pytest.mark.parametrize(
    ("changes", "separations", "kept", "name"),
    [
        ({}, (POOR, GOOD, POOR, POOR), 1, "epoch 1"),
        ({}, (GOOD, POOR, POOR, POOR), 0, "the starting model"),
        ({"average_last_epochs": 2}, (POOR, POOR, POOR, GOOD, POOR), 3, "epoch 3"),
        (TWO_STAGES, (POOR, GOOD, GOOD), 2, "the last epoch"),
        (TWO_STAGES, (POOR, GOOD, POOR), 1, "the model of stage 1"),
        (TWO_STAGES, (GOOD, POOR, POOR), 0, "the starting model"),
    ],
)
def test_other_weights_are_kept_only_if_clearly_better(train, changes, separations, kept, name):
    judge = Judge(*separations, POOR)
    model = train(judge, **changes)
    assert model.about["kept_epochs"] == [kept]
    assert weights_fingerprint(model.encoder) == list(judge.seen)[kept]
    assert f"Training kept {name}:" in model.about["kept_because"]


def test_the_last_epoch_is_kept_although_another_has_a_lower_eer(train):
    about = train(Judge(POOR, 2.0, 2.0, 2.0)).about
    eers = [row["valid_eer"] for row in about["history"]]
    assert min(eers) < eers[-1]
    assert about["kept_epochs"] == [3]


def test_a_sound_average_is_kept(train):
    judge = Judge(POOR, GOOD, GOOD, GOOD, GOOD)
    model = train(judge, average_last_epochs=3)
    assert model.about["kept_epochs"] == [1, 2, 3]
    epochs = list(judge.seen.values())[1:4]
    for name, weight in model.encoder.named_parameters():
        assert torch.allclose(weight, sum(epoch[name] for epoch in epochs) / 3, atol=1e-6)


def test_a_second_stage_trains_in_its_own_precision(train):
    same, reduced = (
        train(number_of_epochs=1, second_stage=f"{{precision: {precision}}}")
        for precision in ("fp32", "bf16")
    )
    assert reduced.about["hardware"] == "CPU, fp32, then CPU, bf16"
    assert reduced.about["history"][0] == same.about["history"][0]
    assert reduced.about["history"][1] != same.about["history"][1]


@pytest.mark.parametrize(
    "change", ["channels: 24", "speaker_speeds: [0.9]", "codec_share: 0.5", "precision: fp16"]
)
def test_a_second_stage_that_cannot_follow_is_refused_before_the_first(train, change):
    judge = Judge()
    with pytest.raises(UserError, match=r"second_stage|needs a GPU"):
        train(judge, second_stage=f"{{{change}}}", augment_prob=0.5)
    assert not judge.seen
