"""Language families by Common Voice locale. The YAML key `language_families` adds to these."""

from collections.abc import Mapping, Sequence

from samevoice.errors import UserError, some_of

_MEMBERS = {
    "Romance": "an ast ca es fr gl it oc pt rm ro sc",
    "Germanic": "af da de en fy is nb nl nn no sv yi",
    "Slavic": "be bg cs hr hsb mk pl ru sk sl sr uk",
    "Baltic": "lt ltg lv",
    "Celtic": "br cy ga",
    "Indo-Iranian": "as bn ckb fa hi kmr mr ne or pa ps ur",
    "Uralic": "et fi hu mdf mhr mrj myv",
    "Turkic": "az ba cv kk ky sah tk tr tt ug uz",
    "Afro-Asiatic": "am ar ha he kab mt ti",
    "Bantu": "lg rw sw xh zu",
    "Dravidian": "kn ml ta te",
    "Sinitic": "nan yue zh",
    "Basque": "eu",
    "Japonic": "ja",
    "Koreanic": "ko",
    "Kartvelian": "ka",
    "Kra-Dai": "lo th",
}
_FAMILIES = {code: family for family, codes in _MEMBERS.items() for code in codes.split()}


def check_families(given: Mapping[str, str], languages: Sequence[str], place: str) -> None:
    if strangers := [code for code in given if code not in languages]:
        raise UserError(
            f"{place} names {some_of(strangers)}, but the languages are {some_of(languages, 20)}."
        )


def families_of(languages: Sequence[str], given: Mapping[str, str]) -> list[str | None]:
    """
    >>> families_of(["sv-SE", "eu", "xx"], {})
    ['Germanic', 'Basque', None]
    """
    return [given.get(code) or _FAMILIES.get(code.split("-")[0].lower()) for code in languages]
