import subprocess
import sys

import pytest
from hyperpyyaml import load_hyperpyyaml

from samevoice.config.descriptions import arguments_of
from samevoice.config.loading import PACKAGED, load_config
from samevoice.errors import UserError
from tests.helpers import refusal, samevoice


def child(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(f"extends: ecapa_c512.yaml\n{text}\n")
    return tmp_path / "mine.yaml"


def test_flags_beat_the_file_and_the_file_beats_its_parents(tmp_path):
    settings = load_config(child(tmp_path, "lr: 1e-2\nbatch_size: 4"), {"batch_size": "8"}).settings
    assert arguments_of(settings.embedding_model)["channels"] == 512
    assert arguments_of(settings.lr_annealing)["max_lr"] == 0.01
    assert settings.batch_size == 8


def test_a_new_object_replaces_the_old_one_whole_and_stock_hyperpyyaml_loads_the_result(tmp_path):
    text = "embedding_model: !new:torch.nn.Linear [!ref <width>, 2]\nwidth: !ref <n_mels> * 2"
    loaded = load_hyperpyyaml(load_config(child(tmp_path, text)).flattened())
    assert loaded["embedding_model"].in_features == 160


def test_flags_mean_what_they_say():
    given = {
        "data_folder": "a=b: 1",
        "global_context": "no",
        "languages": "no,nan",
        "precision": "bf16",
    }
    settings = load_config("ecapa_c512", given).settings
    assert settings.data_folder == "a=b: 1"
    assert settings.languages == ["no", "nan"]
    assert settings.precision == "bf16"
    assert arguments_of(settings.embedding_model)["global_context"] is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chanels: 8", "line 2: 'chanels' is not a known key. Did you mean 'channels'"),
        ("channels: [8, 8]", "line 2: 'channels' takes a value like 512"),
        ("batch_size: many", "line 2: 'batch_size' should be a valid integer"),
        ("batch_size: true", "should be a number"),
        ("precision: int4", "'bf16'"),
        ("lr: !ref <rate>", "no key <rate>"),
        ("lr: !ref <lr>", "refers to itself"),
        ("seed: 1\nseed: 2", "duplicate key"),
        ("second_stage: {margn: 0.5}", "Did you mean 'margin'"),
        ("embedding_model: !new:torch.nn.Identity\nchannels: 8", "has no effect"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load_config(child(tmp_path, text))


def test_a_mistake_in_a_command_is_named_before_data_is_read(tmp_path):
    place = {"data_folder": tmp_path / "absent", "output_folder": tmp_path / "out"}
    assert "Did you mean 'batch_size'" in refusal("train", "ecapa_c512", batch=3, **place)
    assert "not a YAML value" in refusal("train", "ecapa_c512", global_context="{", **place)
    assert "negative" in refusal("train", "ecapa_c512", mfa_channels=-1, **place)
    assert "Did you mean 'ecapa_c512'" in refusal("train", "ecapa_512")
    assert "multiple of 8" in refusal("train", "ecapa_c512", channels=12, **place)
    misspelt = child(tmp_path, "embedding_model: !new:samevoice.models.ecapa.Ecapa {chanels: 8}")
    assert "chanels" in refusal("train", misspelt, **place)


def test_the_demo_honours_any_key_given(tmp_path):
    config = load_config(child(tmp_path, "number_of_epochs: 61"), {"batch_size": "128"})
    settings = config.as_demo().settings
    assert (settings.number_of_epochs, settings.batch_size, settings.sentence_len) == (61, 128, 1.0)


@pytest.mark.parametrize("recipe", ["ecapa_c1024_tuned", "ecapa_c512_tuned", "wavlm_ecapa"])
def test_a_recipe_that_extends_another_gets_all_its_demo_settings(recipe):
    stages = load_config(recipe, {"batch_size": "8"}).as_demo().stages
    lengths = [(each.number_of_epochs, each.sentence_len, each.batch_size) for each in stages]
    assert lengths == [(3, 1.0, 8), (1, 1.0, 8)]


@pytest.mark.parametrize("path", sorted(PACKAGED.rglob("*.yaml")), ids=lambda path: path.stem)
def test_no_packaged_recipe_drops_a_demo_setting(path):
    config = load_config(path)
    assert config.as_demo().settings.demo_settings == config.settings.demo_settings


def test_a_misspelt_demo_setting_is_named(tmp_path):
    with pytest.raises(UserError, match=r"line 2, demo_settings.*Did you mean 'batch_size'"):
        load_config(child(tmp_path, "demo_settings: {batchsize: 2}")).as_demo()


def test_null_switches_the_second_stage_off_in_a_file_a_flag_and_a_demo(tmp_path):
    (tmp_path / "one.yaml").write_text("extends: ecapa_c512_tuned\nsecond_stage: null")
    by_flag = load_config("ecapa_c512_tuned", {"second_stage": "null"})
    for config in (load_config(tmp_path / "one.yaml"), by_flag, by_flag.as_demo()):
        assert len(config.stages) == 1


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("second_stage: {data_folder: other}", "data_folder"),
        ("second_stage: {musan_folder: other}", "musan_folder"),
        ("second_stage: {device: cpu}", "device"),
        ("second_stage: {back_ends: [mean]}", "back_ends"),
        ("second_stage: {initial_model: other}", "initial_model"),
        ("second_stage: {second_stage: {lr: 0.1}}", "second_stage"),
        ("root: a\ndata_folder: !ref <root>/x\nsecond_stage: {root: b}", "root"),
        ("initial_model: other\nsecond_stage: {global_context: false}", "global_context"),
    ],
)
def test_a_second_stage_refuses_what_it_cannot_obey(tmp_path, text, key):
    with pytest.raises(UserError, match=f"second_stage: '{key}' cannot change between stages"):
        load_config(child(tmp_path, text))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bilingual --model a --model b", "--model is given 2 times"),
        ("train ecapa_c512 --batch_size 1 --batch-size=2", "--batch_size is given 2 times"),
        ("embed model audio --out a --out b", "--out is given 2 times"),
        ("train ecapa_c512 --data_folder a --n_clips 8", "--n_clips has no effect"),
        ("train ecapa_c512 --data_folder a --launcher slurm", "--launcher has no effect"),
        ("train ecapa_c512 --data_folder a --synthetic_corpus {}", "--synthetic_corpus has no"),
        ("compare ecapa_c512 etdnn --out a --output_folder b", "--output_folder has no effect"),
        ("study study_demo --data_folder a --back_ends mean", "--back_ends has no effect"),
        ("cltm study_demo --data_folder a --valid_share 0.2", "--valid_share has no effect"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(command, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*command.split())


def test_a_flag_that_collects_its_values_may_repeat(tmp_path):
    absent = tmp_path / "absent.txt"
    assert "absent.txt" in refusal("metrics", absent, "--manifest", absent, "--manifest", absent)


def test_a_demos_saved_yaml_gives_the_same_demo(tmp_path):
    demo = load_config("ecapa_c512", {"number_of_epochs": "7"}).as_demo()
    (tmp_path / "saved.yaml").write_text(demo.flattened())
    assert load_config(tmp_path / "saved.yaml").as_demo().settings == demo.settings


def test_init_copies_recipes_and_overwrites_nothing(tmp_path):
    (tmp_path / "ecapa_c512.yaml").write_text("extends: ecapa_c1024.yaml\nchannels: 24\n")
    samevoice("init", tmp_path)
    ablation = load_config(tmp_path / "ablations" / "no_se.yaml").settings
    assert arguments_of(ablation.embedding_model)["channels"] == 24


def test_help_scoring_and_configuration_do_not_import_torch():
    code = "import sys, samevoice.cli, samevoice.config.loading"
    code += ", samevoice.steps.score, samevoice.auditing.views, samevoice.study.analyses.cltm"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
