"""Put together what a recipe describes: the encoder and its training heads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from samevoice.config.descriptions import build
from samevoice.config.settings import EmbeddingSettings, Settings
from samevoice.errors import UserError
from samevoice.inference.loading import load_model
from samevoice.inference.model import Model
from samevoice.models.heads import LanguageAdversary
from samevoice.runtime import ranks
from samevoice.training.batches import augmentations_of


def initial_model(settings: Settings) -> Model:
    """The untrained network, or `initial_model`, whose own network then replaces the YAML's."""
    torch.manual_seed(settings.seed)
    options = EmbeddingSettings(**settings.section(EmbeddingSettings))
    if settings.initial_model is None:
        network = {key: getattr(settings, key) for key in ("compute_features", "embedding_model")}
        return Model.build(network, options=options)
    loaded = load_model(settings.initial_model)
    about = {"starting_point": settings.initial_model}
    return Model(loaded.encoder, loaded.network, options, about=about)


def with_heads(model: Model, settings: Settings, classes: int, languages: int) -> nn.ModuleDict:
    with _blaming("embedding_model does not fit compute_features"):
        size = model.encoder.embedding_size()
    with _blaming("classifier"):
        classifier = build(settings.classifier)(size, classes)
    modules = nn.ModuleDict({"encoder": model.encoder, "classifier": classifier})
    if settings.language_adversary:
        if languages < 2:
            raise UserError("language_adversary needs training clips in at least two languages.")
        modules["adversary"] = LanguageAdversary(size, languages, settings.language_adversary)
    has_batch_norm = any("BatchNorm" in type(part).__name__ for part in modules.modules())
    if has_batch_norm and (not settings.sentence_len or settings.batch_size < 2 * ranks.count()):
        raise UserError(
            "This network has batch norm, so it needs a sentence_len, and a batch_size of at "
            "least 2 for each process."
        )
    return modules


def check_recipe(settings: Settings) -> Model:
    """Build everything once, so that a mistake in the YAML shows before any data is read."""
    model = initial_model(settings)
    modules = with_heads(model, settings, classes=2, languages=2)
    with _blaming("classifier"):
        embeddings = torch.ones(2, model.encoder.embedding_size())
        modules["classifier"](embeddings, torch.arange(2), torch.tensor(1.0))
    with _blaming("opt_class"):
        build(settings.opt_class)(modules.parameters())
    with _blaming("lr_annealing"):
        if settings.lr_annealing:
            float(build(settings.lr_annealing)(0, 1))
    with _blaming("spec_augment"):
        if settings.spec_augment:
            build(settings.spec_augment)(torch.ones(2, 10, 10))
    if (augmentations_of(settings) or settings.speaker_speeds) and not settings.sentence_len:
        raise UserError("Augmentation needs crops of one length. Set sentence_len.")
    if settings.batch_size % ranks.count():
        raise UserError(f"batch_size must be a multiple of the {ranks.count()} processes.")
    return model


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, RuntimeError, ArithmeticError) as error:
        raise UserError(f"{key}: {error}") from error
