"""A model: an encoder with all that is needed to use it, and the folder that holds both."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from samevoice.config.descriptions import Description, arguments_of, build, tag_of
from samevoice.config.settings import EmbeddingSettings
from samevoice.errors import UserError
from samevoice.inference.loading import RECORD
from samevoice.inference.own_code import carried_sources, define
from samevoice.inference.record import SEAL, WEIGHTS
from samevoice.inference.trimming import FIRST_RULE, RULE
from samevoice.io.storage import read_record, write_record
from samevoice.io.weights import (
    load_into,
    load_tensors,
    save_tensors,
    weights_fingerprint,
    weights_of,
)
from samevoice.models.encoder import SpeakerEncoder


@dataclass(frozen=True)
class Model:
    """`network` describes the encoder's arguments; `about` is what its model card says."""

    encoder: SpeakerEncoder
    network: dict[str, Description]
    options: EmbeddingSettings = field(default_factory=EmbeddingSettings)
    threshold: float | None = None
    about: dict[str, Any] = field(default_factory=dict)
    trim_rule: str = RULE

    @classmethod
    def build(cls, network: dict[str, Description], **details: Any) -> "Model":
        parts = {name: build(described) for name, described in network.items()}
        saved = dict(network)
        for name, part in parts.items():
            if hasattr(part, "saved_arguments"):
                arguments = arguments_of(network[name]) | part.saved_arguments()
                saved[name] = {tag_of(network[name]): arguments}
        return cls(SpeakerEncoder(**parts), saved, **details)

    @classmethod
    def read(cls, folder: Path) -> "Model":
        record = read_record(folder / RECORD)
        record.pop(SEAL, None)
        try:
            record["options"] = EmbeddingSettings(**record["options"])
            if record["options"].trim_db is not None:
                record.setdefault("trim_rule", FIRST_RULE)
            define(record.pop("sources", {}))
            model = cls.build(**record)
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{folder / RECORD} does not describe a model ({error}).") from error
        load_into(model.encoder, load_tensors(folder / WEIGHTS), folder)
        return model

    def write(self, folder: Path) -> None:
        save_tensors(folder / WEIGHTS, weights_of(self.encoder))
        # The record comes last, so a folder that has one is whole.
        record: dict[str, Any] = {"network": self.network, "options": self.options.model_dump()}
        if self.options.trim_db is not None:
            record["trim_rule"] = self.trim_rule
        if sources := carried_sources(self.network):
            record["sources"] = sources
        write_record(folder / RECORD, record | {"threshold": self.threshold, "about": self.about})

    def fingerprint(self) -> str:
        return weights_fingerprint(self.encoder)

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.encoder.parameters())
