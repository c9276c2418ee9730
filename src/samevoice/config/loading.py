"""Load an experiment's YAML: follow `extends`, apply overrides, and check every key."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args, get_origin

from ruamel.yaml import YAMLError

from samevoice.config.debug import shortened
from samevoice.config.descriptions import Description, dump, parse, references, resolve, tag_of
from samevoice.config.run_options import EQUIVALENTS
from samevoice.config.settings import Settings, ignored_keys, second_stage_keys, validated
from samevoice.config.supplied import CLASSES, SUPPLIED
from samevoice.errors import UserError, suggestion
from samevoice.io.storage import write_text
from samevoice.io.tables import read_text

_IN_WHEEL = Path(__file__).parents[1] / "hparams"
PACKAGED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "hparams"
COMMAND_LINE = "the command line"
SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


@dataclass(frozen=True)
class Config:
    """Top-level keys with their `!ref`s intact, and the file or flag that set each.

    `layers` are all those origins in the order in which they were applied.
    """

    name: str
    values: dict[str, Description]
    origins: dict[str, str]
    layers: tuple[str, ...] = ()

    def override(self, values: Mapping[str, Description], origin: str) -> "Config":
        """Replace whole top-level keys. Each must be one that the code or another key uses."""
        if values.get("wav_augment") and "augmentations" not in values:
            values = {"augment_prob": 0, **values}  # It takes the place of the inherited ones.
        merged = replace(
            self,
            values=self.values | dict(values),
            origins=self.origins | dict.fromkeys(values, origin),
            layers=(*self.layers, origin),
        )
        used = merged.keys_in_use
        for key, value in values.items():
            if key not in used and not key.startswith("__"):
                problem = "has no effect here" if key in self.values else "is not a known key"
                hint = suggestion(key, [*used, "extends"])
                if key in EQUIVALENTS:
                    problem, hint = "is SpeechBrain's, and not used here", f" {EQUIVALENTS[key]}"
                raise UserError(f"{merged.place(key)}: '{key}' {problem}.{hint}")
            if key not in Settings.model_fields and not _fits(self.values.get(key), value):
                raise UserError(
                    f"{merged.place(key)}: '{key}' takes a value like {self.values[key]!r}, "
                    f"not {value!r}."
                )
        return merged

    @property
    def keys_in_use(self) -> set[str]:
        return {*Settings.model_fields, *references(self.values)}

    @property
    def referred_to(self) -> set[str]:
        return set(references(self._in_dependency_order()))

    def _keys_behind(self, keys: Iterable[str]) -> set[str]:
        """These keys, and all that their values refer to, however indirectly."""
        found, waiting = set(), list(keys)
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                waiting += references(self.values.get(key))
        return found

    def refuse_ignored(self, job: str) -> None:
        """Refuse flags that `job` has no use for. A file may hold such keys, for another job."""
        if self.origins.get("out_n_neurons") == COMMAND_LINE:
            raise UserError("--out_n_neurons is counted in the data. Leave it out.")
        ignored = ignored_keys(job, self.settings)
        used = self._keys_behind(set(Settings.model_fields) - ignored)
        for key in sorted(self._keys_behind(ignored) - used):
            if self.origins.get(key) == COMMAND_LINE:
                raise UserError(f"--{key} has no effect on this {job} command. Leave it out.")
        for key in ("debug_batches", "debug_epochs", "debug_persistently"):
            if self.origins.get(key) == COMMAND_LINE and not self.settings.debug:
                raise UserError(f"--{key} has no effect without --debug.")
        if job == "compare" and self.settings.debug:
            raise UserError(f"{self.place('debug')}: debug each recipe with `samevoice train`.")
        if job == "study" and "seed" in self.settings.second_stage:
            place = self.place("second_stage")
            raise UserError(
                f"{place}: a study seeds its own runs. Take 'seed' out of second_stage."
            )

    def with_flags(self, flags: Mapping[str, str]) -> "Config":
        values = {key: self._parse_flag(key, text) for key, text in flags.items()}
        return self.override(values, COMMAND_LINE)

    def _parse_flag(self, key: str, text: str) -> Description:
        field = Settings.model_fields.get(key)
        kind = field.annotation if field else type(self.values.get(key))
        if get_origin(kind) is list and not text.startswith("["):
            return [part.strip() for part in text.split(",") if part.strip()]
        if str in (kind, *get_args(kind)) and get_origin(kind) not in (list, dict):
            return None if text == "null" else text
        if kind is bool and text.lower() in SWITCHES:
            return SWITCHES[text.lower()]
        try:
            return parse(text)
        except YAMLError as error:
            raise UserError(f"--{key}: '{text}' is not a YAML value.") from error

    def place(self, key: str) -> str:
        """Where a key was set, for a message."""
        origin = self.origins.get(key, self.name)
        if origin == COMMAND_LINE:
            return f"--{key}"
        if Path(origin).is_file():
            for number, line in enumerate(read_text(Path(origin)).splitlines(), start=1):
                if re.match(rf"{re.escape(key)}\s*:", line):
                    return f"{origin}, line {number}"
        return origin

    def flattened(self, classes: int | None = None) -> str:
        """One YAML document that stock HyperPyYAML loads."""
        document = self._in_dependency_order()
        if classes and "out_n_neurons" in document:
            document["out_n_neurons"] = classes
        return dump(document)

    def _in_dependency_order(self) -> dict[str, Description]:
        # The stock loader resolves from the top, so what a key refers to must stand above it.
        ordered: dict[str, Description] = {}
        known = SUPPLIED | self.values

        def add(key: str, waiting: tuple[str, ...]) -> None:
            for other in references(known[key]):
                if other not in known:
                    hint = suggestion(other, self.values)
                    raise UserError(f"{self.place(key)}: there is no key <{other}>.{hint}")
                if other in waiting:
                    raise UserError(f"{self.place(key)}: <{other}> refers to itself.")
                if other not in ordered:
                    add(other, (*waiting, other))
            ordered[key] = known[key]

        for key in self.values:
            add(key, (key,))
        return ordered

    @cached_property
    def settings(self) -> Settings:
        document = self._in_dependency_order() | {"out_n_neurons": CLASSES}
        try:
            resolved = resolve(document)
        except (ValueError, TypeError, ArithmeticError, YAMLError) as error:
            raise UserError(f"{self.name}: {error}") from error
        settings = validated(Settings, resolved, self.place)
        if settings.debug:
            return shortened(settings, processes=int(os.environ.get("WORLD_SIZE", 1)))
        return settings

    @cached_property
    def stages(self) -> list[Settings]:
        """The settings of each stage of training: these, `second_stage`, then `more_epochs`."""
        configs = [self, self._second_stage()] if self.settings.second_stage else [self]
        for epochs in self.settings.more_epochs:
            # With the last stage's seed, the added epochs would repeat its crops.
            seed = (configs[-1].settings.seed + 1) % 2**32
            changes = {"number_of_epochs": epochs, "seed": seed, "margin_ramp": None}
            configs.append(configs[-1].override(changes, "more_epochs"))
        return [config.settings for config in configs]

    def _second_stage(self) -> "Config":
        origin = f"{self.place('second_stage')}, second_stage"
        second = self.override(self.values["second_stage"], origin)
        obeyed = second_stage_keys(second.settings)
        of_the_recipe = second._keys_behind(obeyed) - set(Settings.model_fields)
        for key in self.settings.second_stage:
            if key not in obeyed | of_the_recipe:
                raise UserError(
                    f"{origin}: '{key}' cannot change between stages, which share their data, "
                    "scoring, folders, device and any initial_model's network. "
                    "Set it at the top level, or leave it out."
                )
        return second

    def as_demo(self) -> "Config":
        """Apply `demo_settings`, except where a flag or an extending file gave the key."""
        if not self.settings.demo_settings:
            return self
        own_file = self.origins["demo_settings"]
        later = {*self.layers[self.layers.index(own_file) + 1 :], COMMAND_LINE}
        shorter = {
            key: value
            for key, value in self.settings.demo_settings.items()
            if self.origins.get(key) not in later
        }
        demo = self.override(shorter, f"{self.place('demo_settings')}, demo_settings")
        return replace(demo, values=demo.values | {"demo_settings": shorter})


def _fits(old: Description, new: Description) -> bool:
    if old is None or tag_of(old) or tag_of(new):
        return True
    return type(new) is type(old) or (type(old) is float and type(new) is int)


def load_config(yaml: str | Path, flags: Mapping[str, str] | None = None) -> Config:
    """Read a file or a packaged name, with `flags` as typed on a command line."""
    return load_configs([yaml], flags or {})[0]


def load_configs(yamls: Sequence[str | Path], flags: Mapping[str, str]) -> list[Config]:
    """Each file gets the flags that it has a use for. A flag that none can use is an error."""
    loaded = [_load(find_yaml(str(yaml), Path()), ()) for yaml in yamls]
    unused = set(flags).difference(*(config.keys_in_use for config in loaded))
    configs = [
        config.with_flags({k: v for k, v in flags.items() if k in config.keys_in_use | unused})
        for config in loaded
    ]
    for config in configs:
        _ = config.stages  # A wrong value is reported now, before any data is read.
    return configs


def find_yaml(name: str, beside: Path) -> Path:
    packaged = {
        path.relative_to(PACKAGED).with_suffix("").as_posix(): path
        for path in PACKAGED.rglob("*.yaml")
    }
    path = beside / Path(name).expanduser()
    bare = name.removesuffix(".yaml")
    if path.is_file():
        return path
    if bare in packaged:
        return packaged[bare]
    hint = suggestion(Path(bare).name, packaged) or f" Packaged: {', '.join(sorted(packaged))}."
    raise UserError(f"There is no file {path}, and no packaged experiment of that name.{hint}")


def _load(path: Path, children: tuple[Path, ...]) -> Config:
    if path.resolve() in children:
        raise UserError(f"{path} extends itself.")
    try:
        values = parse(read_text(path))
    except YAMLError as error:
        cause = str(error).replace("<unicode string>", str(path)).split("\n\nTo suppress")[0]
        raise UserError(f"{path} is not valid YAML: {cause}") from error
    if not isinstance(values, dict) or not all(isinstance(key, str) for key in values):
        raise UserError(f"{path} should hold 'key: value' lines.")
    parent = Config(path.stem, {}, {})
    if "extends" in values:
        parent_path = find_yaml(str(values.pop("extends")), path.parent)
        parent = _load(parent_path, (*children, path.resolve()))
    return replace(parent.override(values, str(path)), name=path.stem)


def copy_packaged(folder: Path) -> int:
    """Copy those packaged files that `folder` lacks, and count them."""
    copies = {path: folder / path.relative_to(PACKAGED) for path in PACKAGED.rglob("*.yaml")}
    new = {path: copy for path, copy in copies.items() if not copy.exists()}
    for path, copy in new.items():
        write_text(copy, read_text(path))
    return len(new)
