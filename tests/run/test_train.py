"""Whole training runs: their outputs, their stages, and what they refuse."""

import re
import shutil

import polars as pl
import torch
from hyperpyyaml import load_hyperpyyaml
from safetensors.torch import load_file

from samevoice.inference.loading import load_model
from samevoice.io.audio import read_audio
from samevoice.io.encoding import encode, write_wav
from samevoice.io.weights import load_tensors
from samevoice.trials import read_scores
from tests.helpers import TINY_ECAPA, noise_clip, read_json, refusal, samevoice, tiny_run


def table_of(out, name):
    return pl.read_csv(out / "data" / f"{name}.csv")


def test_a_run_leaves_a_model_scores_and_a_self_contained_report(run):
    results = read_json(run / "metrics.json")["drawn"]
    assert list(results) == ["cosine", "mean", "asnorm", "calibration"]
    cosine = results["cosine"]
    _, scores = read_scores(run / "scores.txt")
    assert len(scores) == cosine["n_target"] + cosine["n_nontarget"]
    report = (run / "report.html").read_text()
    assert f"{cosine['eer']:.2%}" in report
    assert re.findall(r'(?:src|href)="(\w+)', report) == ["data", "data"]
    assert load_hyperpyyaml((run / "hyperparams.yaml").read_text())["channels"] == 16
    speakers = [set(table_of(run, name)["spk_id"]) for name in ("train", "valid", "test")]
    assert len(set.union(*speakers)) == sum(map(len, speakers))


def test_the_demo_says_so_has_its_own_folder_and_learns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sizes = {"channels": 48, "mfa_channels": 48, "lin_neurons": 32, "n_mels": 40}
    small = TINY_ECAPA | sizes | {"lr": 0.01, "augment_prob": 0}
    eers = []
    for seed, epochs in enumerate((0, 8)):
        samevoice("train", "ecapa_c512", seed=seed, number_of_epochs=epochs, **small)
        folder = tmp_path / "results" / "ecapa_c512-demo" / str(seed)
        eers.append(read_json(folder / "metrics.json")["drawn"]["cosine"]["eer"])
    assert "DEMO" in capsys.readouterr().err
    assert "Synthetic data" in (folder / "report.html").read_text()
    assert eers[1] < 0.7 * eers[0]


def test_only_some_of_many_short_epochs_are_validated(corpus, tmp_path):
    options = tiny_run(corpus, tmp_path, number_of_epochs=21, batch_size=64, augment_prob=0)
    samevoice("train", "ecapa_c512", **options | {"sentence_len": 0.2, "back_ends": ""})
    history = read_json(tmp_path / "model" / "model.json")["about"]["history"]
    validated = [row["epoch"] for row in history if row["valid_eer"] is not None]
    assert validated == [0, *range(1, 22, 2)]


def test_a_voxceleb_tree_of_m4a_files_trains_and_scores(corpus, tmp_path):
    vox, out = tmp_path / "vox", tmp_path / "out"
    names = {}
    for number, speaker in enumerate(sorted((corpus / "speech").glob("mono0-*"))):
        for take, path in enumerate(sorted(speaker.iterdir())):
            name = names[number, take] = f"id{number + 10_000 * (number < 3):05}/video{take}/00001"
            if number < 3:
                write_wav(vox / "vox1" / "wav" / f"{name}.wav", read_audio(path))
            else:
                m4a = vox / "vox2" / "dev" / "aac" / f"{name}.m4a"
                m4a.parent.mkdir(parents=True)
                m4a.write_bytes(encode(read_audio(path), "mp4", "aac", 48000))
    pairs = [(a, b) for a in range(2) for b in range(3)]
    lines = [f"{int(a == b)} {names[a, 0]}.wav {names[b, 1]}.wav\n" for a, b in pairs]
    (vox / "veri_test2.txt").write_text("".join(lines))
    (vox / "list_test_hard2.txt").write_text("".join(lines[:4]))
    samevoice("train", "ecapa_c512", **tiny_run(corpus, out, corpus="voxceleb", data_folder=vox))
    metrics = read_json(out / "metrics.json")
    nontargets = {name: result["cosine"]["n_nontarget"] for name, result in metrics.items()}
    assert nontargets == {"veri_test2": 4, "list_test_hard2": 3}
    assert table_of(out, "train")["wav"].str.ends_with(".m4a").all()
    assert (out / "scores.txt").read_text().startswith(lines[0][2:-1])


def test_wrong_folders_are_errors_and_never_a_demo(corpus, tmp_path):
    def refused(**changes):
        return refusal("train", "ecapa_c512", **tiny_run(corpus, tmp_path / "out") | changes)

    (tmp_path / "empty").mkdir()
    assert "no folder" in refused(data_folder=tmp_path / "absent")
    assert "no audio files" in refused(data_folder=tmp_path / "empty", corpus="voxceleb")
    assert "is empty" in refused(data_folder="")
    assert re.search("openslr.org/17.*--musan_folder none", refused(musan_folder="null"))
    assert "holds no" in refused(musan_folder=corpus / "rirs")
    assert "never writes into a corpus" in refused(output_folder=corpus / "speech" / "out")
    assert "--stage prepare" in refused(stage="train")


def test_stages_one_by_one_give_the_same_run_and_a_rerun_trains_nothing(run, corpus, tmp_path):
    options = tiny_run(corpus, tmp_path, back_ends="mean,asnorm,calibration")
    for stage in ("prepare", "train", "embed", "score", "report"):
        samevoice("train", "ecapa_c512", stage=stage, stop_stage=stage, **options)
    assert (tmp_path / "scores.txt").read_bytes() == (run / "scores.txt").read_bytes()
    kept = [tmp_path / "model" / "embedding_model.ckpt", tmp_path / "embeddings" / "test.npz"]
    before = [path.stat().st_mtime_ns for path in kept]
    samevoice("train", "ecapa_c512", **options | {"back_ends": "mean"})
    assert list(read_json(tmp_path / "metrics.json")["drawn"]) == ["cosine", "mean"]
    assert [path.stat().st_mtime_ns for path in kept] == before


def test_other_settings_or_changed_data_are_named_and_the_model_is_kept(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    out = tmp_path / "out"
    options = tiny_run(copy, out, number_of_epochs=1, musan_folder="none", stop_stage="train")

    def refused(**changes):
        return refusal("train", "ecapa_c512", **options | changes)

    samevoice("train", "ecapa_c512", **options)
    weights = (out / "model" / "embedding_model.ckpt").read_bytes()
    assert "embedding_model.channels was 16 and is now 24" in refused(channels=24)
    assert "split_seed was 0 and is now 1" in refused(split_seed=1, stage="train")
    write_wav(copy / "speech" / table_of(out, "train")["ID"][0], noise_clip(1))
    assert "training clips was" in refused()
    assert (out / "model" / "embedding_model.ckpt").read_bytes() == weights


def test_the_model_is_the_last_epoch_and_says_why(run):
    about = read_json(run / "model" / "model.json")["about"]
    assert about["kept_epochs"] == [2]
    assert about["valid_eer"] == about["history"][-1]["valid_eer"]
    assert about["kept_because"].startswith("Training kept the last epoch: on ")


def test_a_front_end_is_frozen_at_first_and_then_fine_tuned(corpus, tiny_hubert, tmp_path):
    recipe, out = tmp_path / "short.yaml", tmp_path / "out"
    second_stage = "{freeze_front_end: false, number_of_epochs: 1}"
    recipe.write_text(f"extends: wavlm_ecapa\nsecond_stage: {second_stage}")
    options = tiny_run(corpus, out, number_of_epochs=1, stop_stage="train")
    for key in ("lin_neurons", "se_channels", "n_mels"):
        del options[key]
    samevoice("train", recipe, pretrained_model=tiny_hubert, hidden_size=32, **options)
    name = "feature_projection.projection.weight"
    original = load_file(tiny_hubert / "model.safetensors")[name]
    first = load_tensors(out / "save" / "stage-1.ckpt")["modules"]
    final = load_model(out).encoder.compute_features
    assert torch.equal(first[f"encoder.compute_features.model.{name}"], original)
    assert first["encoder.compute_features.layer_weights"].any()
    assert not torch.equal(final.model.state_dict()[name], original)


def test_ids_and_paths_from_a_corpus_stay_text_and_stay_inside(corpus, tmp_path):
    clips = pl.read_csv(corpus / "speech" / "manifest.csv").with_columns(
        ID="../../../" + pl.col("ID"),
        spk_id="<script>" + pl.col("spk_id"),
        wav=f"{corpus}/speech/" + pl.col("wav"),
    )
    clips.write_csv(table := tmp_path / "clips.csv")
    out = tmp_path / "a" / "b" / "<script>"
    options = tiny_run(corpus, out, data_folder=table, number_of_epochs=0, augment_prob=0)
    samevoice("train", "ecapa_c512", **options)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert all(path == table or path.is_relative_to(out) for path in files)
    assert "<script>" not in (out / "report.html").read_text()
