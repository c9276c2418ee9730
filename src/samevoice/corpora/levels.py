"""Which level of a tree of folders holds the speakers. Where that is in doubt, the user says."""

import shlex
from pathlib import Path

import polars as pl

from samevoice.errors import UserError, some_of

SETS = {
    "train": r"train(ing)?\d*",
    "test": r"test(ing)?|eval(uation)?|enrol+(ment)?",
    "dev": r"dev|devel(opment)?",
    "valid": r"val|valid(ation)?",
}
_SET = "|".join(SETS.values())
_HOLDER = r"audios?|clips|corpus|data|recordings|speakers|speech|aac|flac|mp3|wavs?(\d\d)?"
_QUALIFIER = r"clean|other|set|silence|trimmed|\d{3}h?|\d\dk(hz)?"
# Folders that only group others, such as train-clean-100 and wav48; and those that may.
GROUP = rf"(?i)^({_SET}|{_HOLDER})([-_ ]({_SET}|{_HOLDER}|{_QUALIFIER}))*$"
LIKE_GROUP = rf"(?i)(^|[-_ .])({_SET})($|[-_ .])|{GROUP}"

_LANGUAGES = (
    "af am ar as az be bg bn br ca cs cy da de el en eo es et eu fa fi fr fy ga gl gu ha he hi hr "
    "hu hy id is it ja ka kk km kn ko ky lg lt lv mk ml mn mr ms mt nb ne nl nn no or pa pl ps pt "
    "ro ru rw sk sl sq sr sv sw ta te th tr tt ug uk ur uz vi yo zh zu "
    "ara cat cmn deu eng eus fas fra glg hin ita jpn kor nld pol por rus spa tur yue zho "
    "arabic basque bengali cantonese catalan chinese czech danish dutch english finnish french "
    "galician german greek hindi italian japanese korean mandarin persian polish portuguese "
    "russian spanish swedish tamil telugu thai turkish ukrainian urdu vietnamese welsh"
)
# What a level is when all of its folders have such names, and its place in a pattern.
NOT_SPEAKERS = {
    "languages": (rf"(?i)^({_LANGUAGES.replace(' ', '|')})([-_][a-z]{{2,4}})?$", "{language}"),
    "genders": (r"(?i)^(f|m|(fe)?males?|(wo)?m[ae]n)$", "{gender}"),
    "regions": (r"(?i)^(dr|dialect|region|accent)[-_ ]?\d+$", "*"),
}
LIKE_SPEAKER = r"(?i)^((id|spkr?|speaker|talker|subject|actor|user)[-_ ]?\d+|[ps]\d{3,})$"
# More folders than this side by side are speakers, whatever lies below them.
MOST_GROUPS = 200

PARTS, LEVEL = pl.col("parts"), pl.col("level")
NAME = PARTS.list.get(LEVEL)


def split_named_in(above: pl.Expr) -> pl.Expr:
    """The set that the folders above a speaker name, given as one path."""
    found = (
        pl.when(above.str.contains(rf"(?i)(^|[-_ /])({names})($|[-_ /])")).then(pl.lit(split))
        # Of train and test, as in train/test, the held-out one counts.
        for split, names in sorted(SETS.items(), key=lambda item: item[0] == "train")
    )
    return pl.coalesce(found)


def with_speakers(folder: Path, files: pl.DataFrame) -> pl.DataFrame:
    """Add `spk_id` and `split` to files that have `parts`.

    The speaker is the first folder that does not only group others.
    """
    files = files.with_columns(home=pl.col("ID").str.replace(r"[^/]*$", ""))
    homes = _below_groups(files.unique("home", keep="first", maintain_order=True))
    homes = homes.with_columns(spk_id=NAME, above=PARTS.list.head(LEVEL).list.join("/"))
    _refuse_doubt(folder, homes)
    labels = homes.select("home", "spk_id", split=split_named_in(pl.col("above")))
    return files.join(labels, "home", maintain_order="left").drop("home")


def _below_groups(homes: pl.DataFrame) -> pl.DataFrame:
    """Go down while all folders side by side are groups: one speaker may well be called Dev."""
    homes = homes.with_columns(level=pl.lit(0))
    while True:
        is_folder = PARTS.list.len() - 1 > LEVEL
        named = homes.with_columns(name=NAME, above=PARTS.list.head(LEVEL).list.join("/"))
        is_group = (pl.col("name").str.contains(GROUP) | ~is_folder).all().over("above") & is_folder
        descends = named.select(is_group).to_series()
        if not descends.any():
            return homes
        homes = homes.with_columns(level=LEVEL + descends.cast(pl.Int32))


def _refuse_doubt(folder: Path, homes: pl.DataFrame) -> None:
    """`homes` has a file from each folder, with the `level` and `spk_id` that it would get."""
    loose = homes.filter(PARTS.list.len() - 1 <= LEVEL)
    if not loose.is_empty():
        inside = homes.filter(PARTS.list.len() - 1 > LEVEL)
        levels = [*inside["above"][:1], "{speaker}"] if len(inside) else []
        levels = levels or ["*"] * loose["level"][0] + ["{speaker}_*"]
        problem = f"{loose['wav'][0]} does not fit the layout SPEAKER/clip. Move it, or give"
        raise UserError(f"{problem} {_pattern(folder, levels)}.")

    # Below each supposed speaker, the next folder that is no group may be the real one.
    below = PARTS.list.slice(LEVEL + 1, PARTS.list.len() - LEVEL - 2)
    is_person = below.list.eval(~pl.element().str.contains(GROUP))
    steps = pl.when(is_person.list.any()).then(is_person.list.arg_max().cast(pl.Int32))
    homes = homes.with_columns(steps=steps, inner=below.list.get(steps, null_on_oob=True))
    siblings = homes.filter(pl.col("spk_id").n_unique().over("above") <= MOST_GROUPS)
    is_alone = homes["spk_id"].n_unique() == 1
    # All are judged together first, since a small test set may be too little to go by.
    for part in (siblings, *siblings.partition_by("above")):
        deep = part.drop_nulls("inner")
        if not deep.is_empty() and (doubt := _doubt(part, deep, is_alone)):
            cause, mark = doubt
            level, skipped = deep["level"][0], deep["steps"][0]
            deeper = ["*"] * level + [mark] + ["*"] * skipped + ["{speaker}"]
            raise UserError(
                f"{folder}: {some_of(part['spk_id'].unique(maintain_order=True))} would be taken "
                f"for speakers, but {cause}. If {deep['inner'][0]} is a speaker, give "
                f"{_pattern(folder, deeper)}; if {deep['spk_id'][0]} is, give "
                f"{_quoted(folder, ['*'] * level + ['{speaker}'])}."
            )


def _doubt(homes: pl.DataFrame, deep: pl.DataFrame, is_alone: bool) -> tuple[str, str] | None:
    """Why these folders may not be speakers, and what stands for them in a pattern."""
    names = homes["spk_id"].unique()

    def holds(test: pl.Expr, share: float = 0.9) -> bool:
        return deep.select(test.mean()).item() >= share

    outer, inner, file = pl.col("spk_id"), pl.col("inner"), PARTS.list.last()
    if is_alone and len(deep) == len(homes):
        return "that would be the only speaker", "*"
    if names.str.contains(LIKE_SPEAKER).all() or len(deep) < len(homes) / 2:
        return None
    for kind, (like, mark) in NOT_SPEAKERS.items():
        if names.str.contains(like).sum() > 0.6 * len(names):
            return f"they look like {kind}", mark
    sets = names.filter(names.str.contains(LIKE_GROUP))
    if len(sets) >= len(names) / 2:
        return "some look like sets", "*"
    if holds(inner.str.contains(LIKE_SPEAKER)):
        return "the folders below them are named like speakers", "*"
    # Sessions such as day1 come back under every speaker, and people do not.
    has_one_home = holds(outer.n_unique().over("inner") == 1, 0.5)
    if has_one_home and holds(pl.col("steps") > 0):
        return "they hold sets of further folders", "*"
    names_inner = file.str.contains(inner, literal=True) & (inner.str.len_chars() > 1)
    names_outer = file.str.contains(outer, literal=True) | inner.str.contains(outer, literal=True)
    if has_one_home and holds(names_inner & ~names_outer):
        return "the files are named after the folders below them", "*"
    return None


def _pattern(folder: Path, levels: list[str]) -> str:
    return f"the folder as a pattern that shows the speaker, such as {_quoted(folder, levels)}"


def _quoted(folder: Path, levels: list[str]) -> str:
    return shlex.quote(str(folder.joinpath(*levels)))
