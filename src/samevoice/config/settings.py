"""The top-level YAML keys that the code reads, with their kinds.

Recipes state their own values. A default here is what a file gets by leaving the key out, which
for a feature is "off". `docs/configuration.md` describes each key.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from samevoice.config.back_ends import STEPS
from samevoice.config.descriptions import tag_of
from samevoice.config.layouts import LAYOUTS, MAX_REJECTED_SHARE
from samevoice.errors import UserError, suggestion


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _listed(value: object) -> object:
    if value is None:
        return []
    if isinstance(value, int):
        return [value]
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _empty_if_null(value: object) -> object:
    return {} if value is None else value


def _none_if_one(value: int | None) -> int | None:
    return None if value == 1 else value


def _zero_if_negative(value: object) -> object:
    """SpeechBrain switches these off with a negative value."""
    return 0 if isinstance(value, int | float) and value < 0 else value


def _tagged(*prefixes: str) -> AfterValidator:
    def check(value: Any) -> Any:
        if not (tag_of(value) or "").startswith(prefixes):
            raise ValueError(f"Input should start with {' or '.join(prefixes)}")
        return value

    return AfterValidator(check)


Count = Annotated[int, Field(ge=0), BeforeValidator(_not_boolean)]
Positive = Annotated[Count, Field(gt=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Share = Annotated[Amount, Field(le=1)]
Seconds = Annotated[Amount, Field(ge=0.1)]
Speed = Annotated[Amount, Field(ge=0.5, le=2)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Changes = Annotated[dict[str, Any], BeforeValidator(_empty_if_null)]
Instance = Annotated[Any, _tagged("!new:")]
Factory = Annotated[Any, _tagged("!name:")]
InstanceOrFactory = Annotated[Any, _tagged("!new:", "!name:")]
AmountOrOff = Annotated[Amount, BeforeValidator(_zero_if_negative)]
BackEnd = Literal[*STEPS]  # type: ignore[valid-type]
Precision = Literal["auto", "fp32", "bf16", "fp16"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class DataSettings(Section):
    """Where the clips are and how they are split."""

    corpus: Literal[*LAYOUTS] = "voxceleb"  # type: ignore[valid-type]
    data_folder: str | None = None
    verification_file: Names = []
    musan_folder: str | None = None
    rir_folder: str | None = None
    languages: Names = []
    split_seed: Count = 0
    valid_share: Share = 0.1
    test_share: Share = 0.1
    max_held_out_speakers: Annotated[Count, Field(ge=2)] = 40
    max_rejected_share: Share = MAX_REJECTED_SHARE
    speakers_are_new: bool = False
    synthetic_corpus: dict[str, Any] = {}


class TrainingSettings(Section):
    """With the clips, these decide the weights."""

    seed: Annotated[Count, Field(lt=2**32)] = 1986
    number_of_epochs: Count
    batch_size: Positive
    sentence_len: Seconds | None = None
    precision: Precision = "auto"
    compute_features: Instance
    mean_var_norm: Instance | None = None
    embedding_model: Instance
    initial_model: str | None = None
    classifier: InstanceOrFactory
    compute_cost: InstanceOrFactory | None = None
    opt_class: Factory
    lr_annealing: Instance | None = None
    classifier_weight_decay: Amount | None = None
    max_grad_norm: AmountOrOff | None = None
    grad_accumulation_factor: Annotated[Positive | None, AfterValidator(_none_if_one)] = None
    augment_prob: Share = 0.0
    augmentations: dict[str, Instance] = {}
    wav_augment: Instance | None = None
    speaker_speeds: list[Speed] = []
    spec_augment: Instance | None = None
    margin_ramp: Annotated[list[Share], Field(min_length=2, max_length=2)] | None = None
    language_adversary: Amount = 0.0
    average_last_epochs: Count = 0
    second_stage: Changes = {}
    more_epochs: Annotated[list[Positive], BeforeValidator(_listed)] = []


class EmbeddingSettings(Section):
    """How a trained encoder turns a clip into one vector. Stored with the model."""

    max_clip_seconds: Annotated[Seconds, Field(ge=1)] = 160.0
    trim_db: Annotated[Amount, Field(gt=0)] | None = None
    embedding_speeds: Annotated[list[Speed], Field(min_length=1)] = [1.0]


class ScoringSettings(Section):
    back_ends: Annotated[list[BackEnd], BeforeValidator(_listed)] = []
    cohort_size: Annotated[Count, Field(ge=2)] = 1000
    cohort_clips_per_speaker: Positive = 20
    p_target: Annotated[float, Field(gt=0, lt=1)] = 0.01


class StudySettings(Section):
    pivot: str | None = None
    language_families: dict[str, str] = {}
    language_distances: str | None = None
    n_clips: Positive = 1000
    clips_per_speaker: Positive = 50
    samplings: Positive = 20
    seeds: Positive = 5
    test_speakers: Annotated[Count, Field(ge=2)] = 100
    test_clips_per_speaker: Annotated[Count, Field(ge=2)] = 10
    min_bilingual_speakers: Annotated[Count, Field(ge=4)] = 6
    min_bilingual_clips: Annotated[Count, Field(ge=2)] = 2
    interval_sizes: list[Positive] = []
    interval_samplings: Positive = 5


class RunSettings(Section):
    """Where and how the work is done. None of these changes a result beyond rounding."""

    output_folder: str | None = None
    packed_folder: str | None = None
    device: str = "auto"
    compile: Literal["auto"] | bool = "auto"
    cuda_graphs: bool = True
    num_workers: Positive = 2
    ckpt_interval_minutes: AmountOrOff = 15
    launcher: Literal["in_place", "local", "slurm"] = "in_place"
    workers: Positive | None = None
    slurm: dict[str, Any] = {}
    synthetic_data: bool = False
    demo_settings: Changes = {}
    noprogressbar: bool = False
    train_logger: Instance | None = None


class DebugSettings(Section):
    """SpeechBrain's options for a quick trial, which has a folder of its own."""

    debug: bool = False
    debug_batches: Positive = 2
    debug_epochs: Annotated[int, BeforeValidator(_not_boolean)] = 2
    debug_persistently: bool = False


class Settings(
    DataSettings,
    TrainingSettings,
    EmbeddingSettings,
    ScoringSettings,
    StudySettings,
    RunSettings,
    DebugSettings,
):
    def section(self, *sections: type[Section]) -> dict[str, Any]:
        return self.model_dump(include={key for part in sections for key in part.model_fields})


_OF_THE_LOOP = {"compile", "cuda_graphs", "num_workers", "ckpt_interval_minutes"}
_OF_JOBS = {"launcher", "workers", "slurm"}
_OF_A_SPLIT = {"verification_file", "valid_share", "test_share", "max_held_out_speakers"}
_OF_BACK_ENDS = {"back_ends", "cohort_size", "cohort_clips_per_speaker"}


def second_stage_keys(settings: Settings) -> set[str]:
    """What can differ from the first stage, given the second's `settings`."""
    keys = {*TrainingSettings.model_fields, *EmbeddingSettings.model_fields, *_OF_THE_LOOP}
    keys -= {"initial_model", "second_stage", "more_epochs"}
    if settings.initial_model:
        keys -= {"compute_features", "mean_var_norm", "embedding_model"}
    # Sounds are packed once, so a stage can only do without them.
    return keys | {
        key for key in ("musan_folder", "rir_folder") if getattr(settings, key) == "none"
    }


def ignored_keys(job: str, settings: Settings) -> set[str]:
    """What `train`, `compare` or a `study` has no use for."""
    if settings.data_folder is None and job != "compare":
        return set()  # The demo script gives one set of flags to a training and to studies.
    ignored = {
        "train": {*StudySettings.model_fields, *_OF_JOBS},
        "compare": {*StudySettings.model_fields, *DebugSettings.model_fields, "output_folder"},
        "study": _OF_A_SPLIT | _OF_BACK_ENDS | {"train_logger"},
    }[job]
    if settings.data_folder is None:
        return ignored - {"pivot"}  # The demo's bilinguals all speak it.
    return ignored | {"synthetic_corpus", "demo_settings"}


Schema = TypeVar("Schema", bound=BaseModel)


def validated(schema: type[Schema], values: dict[str, Any], place: Callable[[str], str]) -> Schema:
    """Validate, with an error that says where `place` finds the first wrong key."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key, message = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        if key not in schema.model_fields:
            problem = f"is not a known key.{suggestion(key, schema.model_fields)}"
        elif key not in values:
            problem = "is missing."
        else:
            problem = f"{message.removeprefix('Input ')}, not {values[key]!r}."
        raise UserError(f"{place(key)}: '{key}' {problem}") from None
