"""Build the six packages.

A local version label (+mf) makes the siblings' pins unsatisfiable from PyPI, where the names are not yet
ours. PyPI refuses such labels, so --release builds from a copy without them.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LABEL = "+mf"


def build(out: Path, release: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for stale in (*out.glob("*.whl"), *out.glob("*.tar.gz")):
        stale.unlink()
    for package in sorted((ROOT / "packages").iterdir()):
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(
                shutil.copytree(package, Path(scratch, "source"), ignore=shutil.ignore_patterns("__pycache__"))
            )
            if release:
                project = source / "pyproject.toml"
                project.write_text(project.read_text().replace(f'{LABEL}"', '"'))
            formats = [] if release else ["--wheel"]
            _run("build", "--no-isolation", "--outdir", out, *formats, source)
    _run("twine", "check", "--strict", *out.glob("*.whl"), *out.glob("*.tar.gz"))
    print(*sorted(path for path in out.iterdir() if path.is_file()), sep="\n")


def _run(module: str, *arguments: str | Path) -> None:
    done = subprocess.run([sys.executable, "-m", module, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", action="store_true", help="wheels and source archives that PyPI would accept")
    release = parser.parse_args().release
    build(ROOT / "dist" / "release" if release else ROOT / "dist", release)
