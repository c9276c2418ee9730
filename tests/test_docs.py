"""The manual's commands run, and its tables are complete."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from samevoice.config.descriptions import arguments_of
from samevoice.config.loading import load_config
from samevoice.config.settings import Settings
from samevoice.io.stamps import differences
from samevoice.training.assembly import check_recipe
from tests.helpers import ROOT

PAGES = [
    ROOT / "README.md",
    *(path for part in ("docs", "recipes") for path in (ROOT / part).rglob("*.md")),
    *(ROOT / "results").glob("*.md"),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    subprocess.run(["bash", "-euc", script], cwd=folder, env=environment, check=True)


def test_the_first_steps_and_the_python_example(tmp_path, monkeypatch, capsys):
    shell("\n".join(blocks("first-steps.md", "sh")), tmp_path)
    assert (tmp_path / "results" / "audit" / "report.html").exists()
    monkeypatch.chdir(tmp_path)
    exec(*blocks("scoring.md", "python"), {})
    assert "'differs'" in capsys.readouterr().out


def example(page, folder):
    (text,) = blocks(page, "yaml")
    (folder / "example.yaml").write_text(text)
    return load_config(folder / "example.yaml").settings


def test_the_narrow_example_changes_the_width_and_the_rate_alone(tmp_path):
    narrow, parent = example("configuration.md", tmp_path), load_config("ecapa_c512").settings
    assert arguments_of(narrow.embedding_model) == arguments_of(parent.embedding_model) | {
        "channels": 256
    }
    changes = list(differences(parent.model_dump(), narrow.model_dump()))
    rates = [change for change in changes if change.endswith("is now 0.002")]
    assert rates
    assert set(changes) - set(rates) == {"embedding_model.channels was 512 and is now 256"}


def test_the_celtic_example_is_the_iberian_study_on_another_pair(tmp_path):
    celtic, parent = example("language-pair.md", tmp_path), load_config("iberian_mhubert").settings
    said = {"languages": ["en", "cy"], "n_clips": 1000, "samplings": 10}
    assert celtic.model_dump() == parent.model_dump() | said


def test_the_guide_from_speechbrain_names_stock_blocks_that_build(tmp_path):
    settings = example("coming-from-speechbrain.md", tmp_path)
    assert "speechbrain.lobes" in str(settings.embedding_model)
    assert check_recipe(settings).encoder.embedding_size() == 192


def test_every_key_is_described():
    page = (ROOT / "docs" / "configuration.md").read_text()
    assert [key for key in Settings.model_fields if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=[str(page.relative_to(ROOT)) for page in PAGES])
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            assert anchor in anchors_of(page.parent / target)
