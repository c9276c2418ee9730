"""A user's own classes in a network: an export carries their source, or names what is missing."""

import ast
import functools
import inspect
import re
import sys
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from samevoice.config.descriptions import Description, dump, parse
from samevoice.errors import UserError
from samevoice.io.storage import fingerprint

TAG = r"(!(?:new|name|apply|module):)"
# Whoever loads an export has these.
PRESENT = {"numpy", "speechbrain", "torch", "torchaudio", *sys.stdlib_module_names}


class Needs(NamedTuple):
    """What an export cannot carry: pip's packages, and modules that no package holds."""

    packages: list[str]
    modules: list[str]


def carrying_own_code(network: Description) -> Description:
    """The network, with each module that stands alone renamed to a copy of its source.

    The copy is named after that source, so that two versions can share a process.
    """
    text = dump(network)
    for module in _foreign_modules(network):
        if hasattr(module, "__carried__") or not _is_local(module.__name__):
            continue
        if (source := _standalone_source(module)) is not None:
            name = f"own_network_{fingerprint(source)[:8]}"
            define({name: source})
            text = re.sub(rf"{TAG}{re.escape(module.__name__)}\.", rf"\1{name}.", text)
    return parse(text)


def carried_sources(network: Description) -> dict[str, str]:
    modules = _foreign_modules(network)
    return {each.__name__: each.__carried__ for each in modules if hasattr(each, "__carried__")}


def define(sources: dict[str, str]) -> None:
    """Make carried modules importable. This runs their code."""
    for name, source in sources.items():
        module = sys.modules.setdefault(name, ModuleType(name))
        if not hasattr(module, "__carried__"):
            try:
                exec(source, vars(module))
            except ImportError as error:
                raise UserError(f"The model's code needs a package: {error}.") from error
            vars(module)["__carried__"] = source


def needs_of(network: Description) -> Needs:
    names = set[str]()
    for module in _foreign_modules(network):
        carried = getattr(module, "__carried__", None)
        names |= {module.__name__} if carried is None else _imports(carried)
    packages = {package for name in names for package in _packages_with(name)}
    return Needs(sorted(packages), sorted(filter(_is_local, names)))


def _foreign_modules(network: Description) -> list[ModuleType]:
    """Those that the tags of a built network name, other than samevoice's and `PRESENT`."""
    names = set[str]()
    for _, name in re.findall(rf"{TAG}([\w.]+)", dump(network)):
        while name and name not in sys.modules:
            name = name.rpartition(".")[0]
        if name and name.partition(".")[0] not in {*PRESENT, "samevoice"}:
            names.add(name)
    return [sys.modules[name] for name in sorted(names)]


def _standalone_source(module: ModuleType) -> str | None:
    try:
        source = inspect.getsource(module)
    except (OSError, TypeError):
        return None
    uses_neighbours = "__file__" in source or any(map(_is_local, _imports(source)))
    return None if uses_neighbours else source


def _imports(source: str) -> set[str]:
    names = set[str]()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add("." * node.level + (node.module or ""))
    return {name for name in names if name.partition(".")[0] not in PRESENT}


def _is_local(name: str) -> bool:
    top = name.partition(".")[0]
    return not top or (not _packages_with(name) and find_spec(top) is not None)


def _packages_with(name: str) -> list[str]:
    top = name.partition(".")[0]
    return [top] if top == "samevoice" else _installed().get(top, [])


_installed = functools.cache(packages_distributions)
