"""Where the published files are, and their hashes."""

import hashlib
import os
import urllib.request
from http.client import HTTPException
from pathlib import Path

from ...base import InputError, atomic_path, first_line

REPOSITORY, REVISION = "Tabimpute/TabImpute", "727574989ddebe71860141c9a8b9f6e7958e3cce"
SUBFOLDER, WEIGHTS, CONFIG = "matrixformer", "best_validation_checkpoint.pth", "config.json"
EXPERTS = {
    "impute": {
        CONFIG: "6981d286ef02b2c9261a8433ffb46a48a7fc68c65838e16895c6ad5888e7b07b",
        WEIGHTS: "c0ddf75274c8ff92ca5fd22c1263369ffa7e55eb7cb85fe80961b0afa101f7a9",
    },
    "recsys": {
        CONFIG: "b9201e53abbb6f6c7cc1e1699d4fe8fead48208f28a979c32e46f40431a9f6be",
        WEIGHTS: "1fcadc0c5846f9c35fbbae4e3b519b9244b608272cb1eda68c0850132321f770",
    },
}
LATER_NETWORK = {  # the single network of Tabimpute/MatrixFormer, which loads from a folder
    CONFIG: "4d9f0e56d57fda7a4d7077ef2ece91c80ae206542ecc585fe919b93892c0a48b",
    WEIGHTS: "933850d7941afe58e5bdf838424ec7160cef9764fbcb26c6462c61c5648a3859",
}

# The bin borders have no licence, so they are fetched from the authors and never redistributed.
BORDERS, BORDERS_VARIABLE = "borders.pt", "MF_BORDERS"
BORDERS_URL = (
    "https://raw.githubusercontent.com/jacobf18/tabular/"
    "760fb5f19da02fcfd807657a62181b50cfe80800/mcpfn/src/tabimpute/data/borders.pt"
)
BORDERS_SHA256 = "5599c231bc5eebc583b946acb22d44803ac5e3171efcc2dba10b704deef6ee96"


def known_hashes() -> set[str]:
    return {digest for files in (*EXPERTS.values(), LATER_NETWORK) for digest in files.values()}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch_expert(name: str) -> Path:
    """The folder of one expert in huggingface_hub's cache."""
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise InputError("model='published' needs huggingface_hub: pip install huggingface_hub") from error
    for file, digest in EXPERTS[name].items():
        try:
            path = Path(hf_hub_download(REPOSITORY, f"{SUBFOLDER}/{name}/{file}", revision=REVISION))
        except Exception as error:  # its HTTP client's errors share no base, and the client changes with its version
            raise InputError(
                f"could not download {SUBFOLDER}/{name}/{file} ({first_line(error)}). Try again, or copy the "
                f"{SUBFOLDER} folder of https://huggingface.co/{REPOSITORY}/tree/{REVISION} and pass its path "
                "as the model; model='compact' needs no download"
            ) from error
        if sha256(path) != digest:
            raise InputError(f"{path.resolve()} does not have the published SHA-256; delete it and try again")
    return path.parent


def find_borders(folder: Path | None, checked: bool = True) -> Path:
    """The file that the environment names, else the one in `folder`, else a download."""
    if named := os.environ.get(BORDERS_VARIABLE):
        path = Path(named)
        if not path.is_file():
            raise InputError(f"{BORDERS_VARIABLE} names {path}, which is not a file")
    elif folder is not None and (folder / BORDERS).is_file():
        path = folder / BORDERS
    else:
        return _fetch_borders()
    if checked and sha256(path) != BORDERS_SHA256:
        raise InputError(f"{path} is not the published bin borders (its SHA-256 differs); get them from {BORDERS_URL}")
    return path


def _fetch_borders() -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "matrixformer" / BORDERS
    if path.is_file() and sha256(path) == BORDERS_SHA256:
        return path
    try:
        with urllib.request.urlopen(BORDERS_URL, timeout=30) as response:
            content = response.read(1 << 20)
        if hashlib.sha256(content).hexdigest() != BORDERS_SHA256:
            raise OSError("the reply does not have the published SHA-256")
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(content)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"could not download the published bin borders ({first_line(error)}). Try again, or save "
            f"{BORDERS_URL} and set {BORDERS_VARIABLE} to its path; model='compact' needs no download"
        ) from error
    return path
