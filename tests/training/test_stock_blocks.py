"""Blocks in the form of SpeechBrain's VoxCeleb recipes, in a file that extends ecapa_c512."""

import signal

import numpy as np
import pytest
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.inference.speaker import SpeakerRecognition
from speechbrain.lobes.features import Fbank
from speechbrain.nnet import schedulers
from speechbrain.processing.features import InputNormalization

from samevoice.config.loading import load_config
from samevoice.errors import Interrupted, UserError
from samevoice.inference.model import Model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.models.stock import StockFeatures
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.assembly import check_recipe
from samevoice.training.batches import Batches
from samevoice.training.brain import SpeakerBrain
from samevoice.training.fit import fit
from samevoice.training.stock_head import head_of
from tests.helpers import TINY_ECAPA, cosines, noise_clip, samevoice

CPU = choose_hardware("cpu", "fp32")
SMALL = TINY_ECAPA | {"number_of_epochs": 2, "batch_size": 8, "sentence_len": 0.3}
MODELS, WAVES = "!new:speechbrain.lobes.models", "!new:speechbrain.augment.time_domain"
BLOCKS = {
    "fbank": "compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: !ref <n_mels>}",
    "global norm": "mean_var_norm: !new:speechbrain.processing.features.InputNormalization",
    "batch norm": """mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: batch""",
    "xvector": f"""embedding_model: {MODELS}.Xvector.Xvector
    in_channels: !ref <n_mels>
    tdnn_channels: [8, 8, 8, 8, 16]
    lin_neurons: 12""",
    "resnet": f"""embedding_model: {MODELS}.ResNet.ResNet
    input_size: !ref <n_mels>
    channels: [8, 8, 8, 8]
    block_sizes: [1, 1, 1, 1]
    lin_neurons: 12""",
    "cosine classifier": f"""classifier: {MODELS}.ECAPA_TDNN.Classifier
    input_size: 192
    out_neurons: !ref <out_n_neurons>""",
    "softmax classifier": f"""classifier: {MODELS}.Xvector.Classifier
    input_shape: [null, null, 512]
    lin_neurons: 8
    out_neurons: !ref <out_n_neurons>""",
    "aam": """compute_cost: !new:speechbrain.nnet.losses.LogSoftmaxWrapper
    loss_fn: !new:speechbrain.nnet.losses.AdditiveAngularMargin {margin: 0.2, scale: 30}""",
    "nll": "compute_cost: !name:speechbrain.nnet.losses.nll_loss",
    "cyclic": """lr_annealing: !new:speechbrain.nnet.schedulers.CyclicLRScheduler
    {base_lr: 0.0001, max_lr: 0.001, step_size: 4}""",
    "linear": """lr_annealing: !new:speechbrain.nnet.schedulers.LinearScheduler
    {initial_value: !ref <lr>, final_value: 0.0001, epoch_count: !ref <number_of_epochs>}""",
    "noam": "lr_annealing: !new:speechbrain.nnet.schedulers.NoamScheduler [0.001, 2]",
    "adam": "opt_class: !name:torch.optim.Adam {lr: !ref <lr>, weight_decay: 0.000002}",
    "drop_freq": f"""augmentations:
    drop: {WAVES}.DropFreq
    speed: {WAVES}.SpeedPerturb [16000]""",
    "augmenter": f"""add_noise: {WAVES}.AddNoise
    csv_file: !ref <noise_annotation>
    noise_sample_rate: !ref <sample_rate>
    num_workers: !ref <num_workers>
wav_augment: !new:speechbrain.augment.augmenter.Augmenter
    parallel_augment: True
    concat_original: True
    shuffle_augmentations: True
    min_augmentations: 2
    augmentations:
        - !ref <add_noise>
        - {WAVES}.AddReverb {{csv_file: !ref <rir_annotation>}}""",
}
TOGETHER = ("fbank", "global norm", "cosine classifier", "aam", "cyclic", "augmenter")


@pytest.fixture
def config_with(tmp_path):
    def load(*blocks, **flags):
        lines = ["extends: ecapa_c512", *(BLOCKS.get(block, block) for block in blocks)]
        (tmp_path / "pasted.yaml").write_text("\n".join(lines))
        in_use = load_config(tmp_path / "pasted.yaml").keys_in_use
        flags = {key: str(value) for key, value in (SMALL | flags).items() if key in in_use}
        return load_config(tmp_path / "pasted.yaml", flags)

    return load


@pytest.mark.parametrize("block", BLOCKS)
def test_a_block_trains_alone_and_embeds_alike_in_any_batch(block, config_with, few_clips):
    config = config_with(block, number_of_epochs=1)
    untrained = check_recipe(config.settings)
    model = fit(config.stages, few_clips, CPU)
    before, after = (next(each.encoder.embedding_model.parameters()) for each in (untrained, model))
    assert not torch.equal(before, after)
    clips = [noise_clip(0.5), noise_clip(0.5, seed=1) // 9, noise_clip(0.47, seed=2)]
    embedder = TorchEncoder(model, CPU)
    alone = np.concatenate([embedder.embed([clip]) for clip in clips])
    assert np.allclose(embedder.embed(clips), alone, atol=1e-3)


def test_all_together_resume_to_the_bit_and_export(config_with, few_clips, tmp_path, monkeypatch):
    config = config_with(*TOGETHER, grad_accumulation_factor=2)
    calm, fit_batch = fit(config.stages, few_clips, CPU), SpeakerBrain.fit_batch

    def stopping(brain, crops):
        if (brain.batches.epoch, brain.step) == (2, 1):
            signal.raise_signal(signal.SIGTERM)
        return fit_batch(brain, crops)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(SpeakerBrain, "fit_batch", stopping)
        fit(config.stages, few_clips, CPU, save_folder=tmp_path)
    fit(config.stages, few_clips, CPU, save_folder=tmp_path).write(tmp_path / "model")
    assert Model.read(tmp_path / "model").fingerprint() == calm.fingerprint()

    samevoice("export", tmp_path / "model", out=tmp_path / "shared")
    stock, clip = SpeakerRecognition.from_hparams(str(tmp_path / "shared")), noise_clip(1)
    theirs = stock.encode_batch(torch.tensor(clip / 32768).float()[None])[0]
    assert cosines(theirs, TorchEncoder(calm, CPU).embed([clip])) > 0.99999
    assert load_hyperpyyaml(config.flattened(classes=6))["classifier"].weight.shape[0] == 6


@pytest.mark.parametrize("kind", ["global", "batch", "sentence"])
def test_the_front_end_gives_what_its_stock_parts_give(kind):
    ours = StockFeatures(Fbank(), InputNormalization(norm_type=kind))
    norm, waves = InputNormalization(norm_type=kind), torch.randn(3, 2, 4000)
    for batch in waves:
        assert torch.allclose(ours(batch)[0], norm(Fbank()(batch)), atol=1e-4)
    copy = StockFeatures(Fbank(), InputNormalization(norm_type=kind))
    copy.load_state_dict(ours.state_dict())
    assert torch.allclose(copy.eval()(batch)[0][:1], norm.eval()(Fbank()(batch[:1])), atol=1e-4)


@pytest.mark.parametrize("blocks", [["aam"], ["cosine classifier"], ["cosine classifier", "aam"]])
def test_stock_heads_give_the_loss_of_our_own(blocks, config_with):
    ours, stock = (
        head_of(config_with().settings, 8, 5),
        head_of(config_with(*blocks).settings, 8, 5),
    )
    stock.classifier.weight.data = ours.weight.data
    batch = torch.randn(20, 8), torch.arange(20) % 5, torch.tensor(1.0)
    assert stock(*batch).item() == pytest.approx(ours(*batch).item(), rel=1e-4)
    nearest = cosines(batch[0][:, None], ours.weight.data[None]).argmax(axis=1)
    assert stock.tally.tolist() == ours.tally.tolist() == [sum(nearest == batch[1].numpy()), 20]


def test_schedulers_give_the_rates_that_they_give_in_speechbrain(
    config_with, few_clips, monkeypatch
):
    rates, step = [], SpeakerBrain.optimizers_step

    def noting(brain):
        rates.append(brain.optimizer.param_groups[1]["lr"])
        step(brain)

    monkeypatch.setattr(SpeakerBrain, "optimizers_step", noting)
    for block in ("cyclic", "linear"):
        fit(config_with(block, augment_prob=0).stages, few_clips, CPU)
    cyclic = schedulers.CyclicLRScheduler(0.0001, 0.001, 4)
    assert rates == pytest.approx([*map(cyclic.clr, range(1, 7)), *[0.001] * 3, *[0.0001] * 3])


def test_an_augmenter_replaces_the_inherited_augmentations(config_with, few_clips):
    batches = Batches(few_clips, config_with("augmenter").settings, CPU)
    crops = next(iter(batches))
    batch = crops.augmented()
    assert not batches.augmentations
    assert torch.equal(batch.speakers, crops.raw.speakers.repeat(3))
    clean, *copies = batch.waves.split(8)
    assert all((copy - clean).norm() > 0.1 * clean.norm() for copy in copies)
    without_noise = Batches(few_clips, config_with("augmenter", musan_folder="none").settings, CPU)
    assert len(next(iter(without_noise)).augmented().waves) == 16


def test_noise_from_a_users_own_list(config_with, few_clips, corpus, tmp_path):
    listing, noise = tmp_path / "noise.csv", next((corpus / "musan").rglob("*.*"))
    config = config_with(f"noise_annotation: {listing}", "augmenter", rir_folder="none")
    with pytest.raises(UserError, match=r"noise\.csv does not list recordings"):
        check_recipe(config.settings)
    listing.write_text(f"ID,duration,wav\na,1,{noise}\n")
    clean, noisy = next(iter(Batches(few_clips, config.settings, CPU))).augmented().waves.split(8)
    speech = clean / 2  # At 0 dB, SpeechBrain mixes half of each.
    assert float((noisy - speech).norm() / speech.norm()) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        (["softmax classifier", "aam"], "needs cosines"),
        (["aam", "margin_ramp: [0.1, 0.4]"], "Set margin_ramp to null"),
        (["compute_features: !new:speechbrain.lobes.features.Fbank {sample_rate: 8000}"], "16000"),
        (["epoch_counter: 3"], "Use number_of_epochs"),
    ],
)
def test_blocks_that_cannot_work_are_refused(blocks, message, config_with):
    with pytest.raises(UserError, match=message):
        check_recipe(config_with(*blocks).settings)
