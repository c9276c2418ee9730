"""Put together what a recipe describes: the encoder and its training heads."""

import pydoc
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from samevoice.augment.stock import connect
from samevoice.config.descriptions import Description, arguments_of, build, tag_of
from samevoice.config.settings import EmbeddingSettings, Settings
from samevoice.errors import UserError
from samevoice.inference.loading import load_model
from samevoice.inference.model import Model
from samevoice.io.audio import SAMPLE_RATE
from samevoice.models.heads import LanguageAdversary
from samevoice.models.stock import is_front_end
from samevoice.runtime import ranks
from samevoice.training.annealing import annealing_of
from samevoice.training.augmentations import augmentations_of, stock_parts, wav_augment_of
from samevoice.training.stock_head import head_of

SENTENCE_MEAN = {
    "!new:speechbrain.processing.features.InputNormalization": {
        "norm_type": "sentence",
        "std_norm": False,
    }
}


def initial_model(settings: Settings) -> Model:
    """The untrained network, or `initial_model`, whose own network then replaces the YAML's."""
    torch.manual_seed(settings.seed)
    options = EmbeddingSettings(**settings.section(EmbeddingSettings))
    if settings.initial_model is None:
        network = {
            "compute_features": _front_end(settings),
            "embedding_model": settings.embedding_model,
        }
        return Model.build(network, options=options)
    loaded = load_model(settings.initial_model)
    about = {"starting_point": settings.initial_model}
    return Model(loaded.encoder, loaded.network, options, about=about)


def _front_end(settings: Settings) -> Description:
    """Stock features that name no normalisation lose their mean, as our own do."""
    features, norm = settings.compute_features, settings.mean_var_norm
    try:
        kind = pydoc.locate(str(tag_of(features)).removeprefix("!new:"))
    except pydoc.ErrorDuringImport:
        kind = None
    if not isinstance(kind, type) or (is_front_end(kind) and norm is None):
        return features  # If it cannot be found, building it will say why.
    if hasattr(kind, "saved_arguments"):
        raise UserError(f"{kind.__name__} normalises by itself. Set mean_var_norm to null.")
    if arguments_of(features).get("sample_rate", SAMPLE_RATE) != SAMPLE_RATE:
        raise UserError(
            f"compute_features: all audio is resampled to a sample_rate of {SAMPLE_RATE}."
        )
    parts = {"features": features, "mean_var_norm": norm or SENTENCE_MEAN}
    return {"!new:samevoice.models.stock.StockFeatures": parts}


def with_heads(model: Model, settings: Settings, classes: int, languages: int) -> nn.ModuleDict:
    with _blaming("embedding_model does not fit compute_features"):
        size = model.encoder.embedding_size()
    with _blaming("classifier"):
        classifier = head_of(settings, size, classes)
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
    with _blaming("classifier and compute_cost" if settings.compute_cost else "classifier"):
        embeddings = torch.ones(2, model.encoder.embedding_size())
        modules["classifier"](embeddings, torch.arange(2), torch.tensor(1.0))
    with _blaming("opt_class"):
        optimizer = build(settings.opt_class)(modules.parameters())
    with _blaming("lr_annealing"):
        annealing = annealing_of(build(settings.lr_annealing), optimizer)
        annealing.before_batch(0, 1)
        annealing.after_update()
        annealing.after_epoch(1, 0.5)
    with _blaming("spec_augment"):
        if settings.spec_augment:
            build(settings.spec_augment)(torch.ones(2, 10, 10))
    augmentations, wav_augment = augmentations_of(settings), wav_augment_of(settings)
    for part in stock_parts(augmentations, wav_augment):
        connect(part, banks={})
    if (augmentations or wav_augment or settings.speaker_speeds) and not settings.sentence_len:
        raise UserError("Augmentation needs crops of one length. Set sentence_len.")
    if settings.batch_size % ranks.count():
        raise UserError(f"batch_size must be a multiple of the {ranks.count()} processes.")
    return model


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, RuntimeError, ArithmeticError, IndexError) as error:
        raise UserError(f"{key}: {error}") from error
