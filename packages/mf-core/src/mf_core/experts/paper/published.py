"""The weights that the paper's authors published, from Hugging Face or from a folder, and pairs trained like them."""

from functools import cache
from pathlib import Path

from ...base import Expert, InputError, warn
from ...network.axial import Network
from ...network.checkpoint import MODEL, load_checkpoint
from . import sources
from .convert import read_network
from .expert import PaperExpert
from .sources import CONFIG, EXPERTS, WEIGHTS


def holds_published(path: Path) -> bool:
    return bool(_expert_folders(path)) or _holds_trained_pair(path)


def published_experts(folder: Path | None) -> dict[str, Expert]:
    """The experts in `folder`, or the downloaded pair."""
    if folder is None:
        return dict(_downloaded())
    if _holds_trained_pair(folder):
        return {name: _expert(name, _trained(folder / name / MODEL)) for name in EXPERTS}
    folders = _expert_folders(folder)
    files = [expert / name for expert in folders.values() for name in (CONFIG, WEIGHTS)]
    if absent := [file for file in files if not file.is_file()]:
        raise InputError(f"{absent[0]} is missing; each expert needs {CONFIG} beside {WEIGHTS}")
    foreign = [file for file in files if sources.sha256(file) not in sources.known_hashes()]
    # Other weights in this format may have borders of their own; the published ones may not.
    own_borders = all(expert / WEIGHTS in foreign for expert in folders.values())
    borders = sources.find_borders(folder if folder.is_dir() else folder.parent, checked=not own_borders)
    experts = _read(folders, borders)
    if foreign:
        warn(f"{foreign[0]} does not have the SHA-256 of a published file; it is used as it is")
    return experts


@cache
def _downloaded() -> dict[str, Expert]:
    borders = sources.find_borders(None)  # the small file first, so that a failure comes early
    return _read({name: sources.fetch_expert(name) for name in EXPERTS}, borders)


def _read(folders: dict[str, Path], borders: Path) -> dict[str, Expert]:
    return {name: _expert(name, read_network(f / WEIGHTS, f / CONFIG, borders)) for name, f in folders.items()}


def _expert_folders(path: Path) -> dict[str, Path]:
    """`path` is a copy of the repository, its `matrixformer` folder, or one network's folder or weights."""
    if path.name == WEIGHTS and path.is_file():
        path = path.parent
    if (path / WEIGHTS).is_file():
        return {"recsys" if path.name == "recsys" else "impute": path}
    for root in (path, path / sources.SUBFOLDER):
        if any((root / name / WEIGHTS).is_file() for name in EXPERTS):
            return {name: root / name for name in EXPERTS}
    return {}


def _holds_trained_pair(path: Path) -> bool:
    """Two runs of `mf train`, in folders named as the published experts are."""
    return all((path / name / MODEL).is_file() for name in EXPERTS)


def _trained(path: Path) -> Network:
    network = load_checkpoint(path).network
    if network.config.drafted:
        raise InputError(f"{path} is not the paper's network, and only a pair of those is blended; pass one checkpoint")
    return network


def _expert(name: str, network: Network) -> Expert:
    return PaperExpert(network, two_way=name == "recsys")
