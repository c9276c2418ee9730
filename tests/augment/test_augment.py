from collections import Counter

import numpy as np
import pytest
import torch
from scipy.signal import fftconvolve

from samevoice.augment import AddNoise, AddReverb, SpecAugment, Tempo
from samevoice.config.loading import load_config
from samevoice.corpora.sounds import read_sounds
from samevoice.experiment.augmentation_data import training_data
from samevoice.io.encoding import write_wav
from samevoice.io.packing import PackedAudio, pack
from samevoice.manifest import read_manifest
from samevoice.run.data import RunData
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.batches import Batches, TrainingData
from tests.helpers import cosines, noise_clip


def bank(tmp_path, kind, sounds):
    for number, samples in enumerate(sounds):
        write_wav(tmp_path / kind / f"{number}.wav", samples)
    packed = pack(read_sounds(kind, tmp_path), tmp_path / "packed", is_response=kind == "responses")
    return PackedAudio(packed, tmp_path / "packed")


def augmented(augmentation, waves, samples, sounds=None):
    drawn = augmentation.draw(np.random.default_rng(0), len(waves), samples, sounds)
    source = torch.tensor(waves[:, : augmentation.samples_needed(samples)], dtype=torch.float32)
    tensors = {name: torch.from_numpy(array) for name, array in drawn.items()}
    return augmentation.apply(source, samples, tensors).numpy()


@pytest.mark.parametrize("sources", [1, 5])
def test_the_snr_is_exact_for_short_and_partly_silent_noise_and_no_two_examples_share_it(
    tmp_path, sources
):
    sounds = bank(tmp_path, "noise", [noise_clip(0.2), np.pad(noise_clip(1, 1), (0, 64000))])
    waves = np.random.default_rng(0).normal(size=(12, 16000)) * np.logspace(-3, 0, 12)[:, None]
    add = AddNoise(kind="noise", snr_low=7, snr_high=7, sources_low=sources, sources_high=sources)
    added = augmented(add, waves, 16000, sounds) - waves
    assert 10 * np.log10((waves**2).sum(1) / (added**2).sum(1)) == pytest.approx(7, abs=1e-3)
    assert cosines(added[:-1], added[1:]).max() < 0.9


def test_reverberation_is_linear_aligned_and_differs_between_examples(tmp_path):
    responses = []
    for n in range(3):
        delayed = np.concatenate([np.zeros(300 * n), [30000], noise_clip(0.3, n)])
        responses.append(delayed.astype(np.int16))
    waves = np.tile(np.pad(noise_clip(0.25, 9), (4000, 0)).astype(float), (12, 1))
    wet = augmented(AddReverb(), waves, 8000, bank(tmp_path, "responses", responses))
    aligned = [response[300 * n :] for n, response in enumerate(responses)]
    expected = np.array([fftconvolve(waves[0], response)[:8000] for response in aligned])
    likeness = cosines(wet[:, None], expected[None])
    assert likeness.max(axis=1).min() > 0.99999
    assert set(likeness.argmax(axis=1)) == {0, 1, 2}
    assert np.linalg.norm(wet, axis=1) == pytest.approx(np.linalg.norm(waves[0]), rel=1e-4)


@pytest.mark.parametrize("rate", [0.8, 0.9, 1.1, 1.25])
def test_tempo_changes_the_pace_and_keeps_the_pitch(rate):
    time = np.arange(80_000) / 16000
    pitches = np.linspace(90, 260, 35)
    waves = np.sin(2 * np.pi * pitches[:, None] * time) * (1 + time)
    changed = augmented(Tempo(rate=rate), waves, 32000)
    assert np.abs(np.fft.rfft(changed)).argmax(axis=1) / 2 == pytest.approx(pitches, abs=1)
    # The level rises with time in the source, so it tells how far the output got.
    reached = np.abs(changed[:, -200:]).max(axis=1) - 1
    assert reached.mean() / 2 == pytest.approx(rate, abs=0.02)
    assert np.abs(np.diff(changed)).max() < 1.05 * np.abs(np.diff(waves[:, :48000])).max()


def test_spec_augment_hides_stretches_of_every_allowed_width():
    torch.manual_seed(0)
    hidden = SpecAugment(5, 10)(torch.ones(400, 50, 30)) == 0
    assert set(hidden.all(dim=2).sum(dim=1).tolist()) == set(range(6))
    assert set(hidden.all(dim=1).sum(dim=1).tolist()) == set(range(11))


def batches_of(run, **flags):
    prepared = RunData.read(run)
    config = load_config("ecapa_c512", {"sentence_len": "0.5", "batch_size": "16", **flags})
    data = training_data(prepared.table("train"), prepared.table("sounds"), run / "packed")
    return Batches(data, config.settings, choose_hardware("cpu"))


def test_each_example_draws_its_own_augmentation_at_the_papers_rates(run):
    batches = batches_of(run)
    drawn, total = Counter(), 0
    for batches.epoch in range(1, 16):
        for crops in batches:
            total += len(crops.raw.waves)
            drawn.update({each: len(rows) for each, rows, _ in crops.augmentations})
            assert len(crops.augmentations) > 1
    rates = [drawn[each] / total for each in batches.augmentations]
    expected = [each.weight / 7 for each in batches.augmentations]
    assert rates == pytest.approx(expected, abs=0.035)


def test_batches_do_not_depend_on_the_threads_or_on_where_an_epoch_resumes(run):
    whole = [crops.augmented() for crops in batches_of(run, num_workers="1")]
    resumed = batches_of(run, num_workers="4")
    resumed.first_step = 3
    for expected, crops in zip(whole[3:], resumed, strict=True):
        assert torch.equal(expected.waves, crops.augmented().waves)
    speakers = torch.cat([batch.speakers for batch in whole])
    assert set(speakers.tolist()) == set(range(resumed.speaker_count))


def test_a_speed_makes_a_new_speaker_with_a_pitch_to_match(run):
    batches = batches_of(run, speaker_speeds="0.9,1.1", augment_prob="0")
    crops = next(iter(batches))
    samples = torch.arange(crops.raw.waves.shape[1])
    crops.raw.waves[:] = 10_000 * torch.sin(2 * torch.pi * 200 * samples / 16000)
    batch = crops.augmented()
    speeds = np.array([1, 0.9, 1.1])[batch.speakers // batches.speaker_count]
    assert len(set(speeds)) == 3
    pitches = 2 * torch.fft.rfft(batch.waves).abs().argmax(dim=1).numpy()
    assert pitches == pytest.approx(200 * speeds)


@pytest.mark.parametrize("augment_prob", ["0", "1"])
def test_crops_at_any_speed_and_tempo_stay_inside_a_segment_and_never_wrap(tmp_path, augment_prob):
    # Each sample's value is its place in the recording.
    write_wav(tmp_path / "rising.wav", np.arange(30_000, dtype=np.int16))
    rows = "".join(f"{n},rising.wav,{n % 2},8000,22000\n" for n in range(200))
    (tmp_path / "clips.csv").write_text(f"ID,wav,spk_id,start,stop\n{rows}")
    clips = pack(read_manifest(tmp_path / "clips.csv"), tmp_path / "packed")
    flags = {"sentence_len": "0.5", "batch_size": "200", "speaker_speeds": "0.9,1.1"}
    flags["augmentations"] = "{faster: !new:samevoice.augment.Tempo {rate: 1.1}}"
    settings = load_config("ecapa_c512", flags | {"augment_prob": augment_prob}).settings
    data = TrainingData(clips, PackedAudio(clips, tmp_path / "packed"))
    (crops,) = Batches(data, settings, choose_hardware("cpu"))
    # The resampler fades in over its first samples, and its gain is exact to a thousandth.
    places = 32768 * crops.augmented().waves[:, 16:].numpy()
    assert 7980 < places.min() < 8300
    assert 19_000 < places.max() < 22_030
    assert np.diff(places).min() > -30
