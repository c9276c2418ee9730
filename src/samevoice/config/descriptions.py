"""HyperPyYAML as plain data, which can be merged, compared and stored before anything is built.

A tagged node is a mapping with its tag as the only key:

>>> described = parse("model: !new:fractions.Fraction [1, 3]")
>>> described
{'model': {'!new:fractions.Fraction': [1, 3]}}
>>> build(described["model"])
Fraction(1, 3)
"""

import io
import re
from collections.abc import Iterator
from typing import Any

from hyperpyyaml import load_hyperpyyaml, resolve_references
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.representer import SafeRepresenter

from samevoice.errors import UserError

Description = Any


class _Constructor(SafeConstructor):
    def construct_tagged(self, tag: str, node: Node) -> Description:
        if isinstance(node, MappingNode):
            return {f"!{tag}": self.construct_mapping(node, deep=True)}
        if isinstance(node, SequenceNode):
            return {f"!{tag}": self.construct_sequence(node, deep=True)}
        return {f"!{tag}": node.value}


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_described(self, data: dict[str, Any]) -> Node:
        tag = tag_of(data)
        if tag is None:
            return self.represent_mapping("tag:yaml.org,2002:map", list(data.items()))
        if isinstance(data[tag], dict):
            return self.represent_mapping(tag, list(data[tag].items()))
        if isinstance(data[tag], list):
            return self.represent_sequence(tag, data[tag])
        return self.represent_scalar(tag, data[tag])

    def represent_text(self, text: str) -> Node:
        style = "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Constructor.add_multi_constructor("!", _Constructor.construct_tagged)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)
_Representer.add_representer(dict, _Representer.represent_described)
_Representer.add_representer(str, _Representer.represent_text)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    yaml.default_flow_style, yaml.width = False, 1000
    return yaml


def parse(text: str) -> Description:
    """Read YAML without running any of it."""
    return _yaml().load(text)


def dump(described: Description) -> str:
    text = io.StringIO()
    _yaml().dump(described, text)
    return text.getvalue()


def tag_of(described: Description) -> str | None:
    if isinstance(described, dict) and len(described) == 1:
        (key,) = described
        if str(key).startswith("!"):
            return key
    return None


def arguments_of(described: Description) -> dict[str, Any]:
    """The keyword arguments of a `!new:` or `!name:` node."""
    arguments = described[tag_of(described)]
    return arguments if isinstance(arguments, dict) else {}


def references(described: Description) -> Iterator[str]:
    """The top-level keys that a value refers to."""
    if tag_of(described) in ("!ref", "!copy"):
        yield from re.findall(r"<([^>\[.]*)", str(*described.values()))
    elif isinstance(described, dict | list):
        for part in described.values() if isinstance(described, dict) else described:
            yield from references(part)


def resolve(document: dict[str, Description]) -> dict[str, Description]:
    """Replace each `!ref` by its value, as the stock loader does."""
    return parse(resolve_references(dump(document)).getvalue())


def build(described: Description) -> Any:
    """Make the objects that a resolved description names. This runs code."""
    try:
        return load_hyperpyyaml(dump({"built": described}))["built"]
    except Exception as error:  # The YAML chooses the code, so any error is a mistake in it.
        cause = ": ".join(str(part) for part in error.args)
        raise UserError(f"Cannot build {tag_of(described) or 'an object'}: {cause}") from error
