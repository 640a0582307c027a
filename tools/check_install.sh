#!/usr/bin/env bash
# Installs mf-causal from the wheels in dist/ into a clean environment outside the checkout, and uses it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${PYTHON:-python3}" -m venv env
env/bin/pip install --quiet --no-compile --constraint "$root/constraints.txt" --find-links "$root/dist" mf-causal
env/bin/python - <<'PYTHON'
import sys
from importlib.metadata import distributions


def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("the product tried to use the network")


sys.addaudithook(refuse_network)

import numpy as np
from mf_causal import estimate_att

ours = {name for d in distributions() if (name := d.name.replace("_", "-")).startswith(("mf-", "matrixformer"))}
assert ours == {"matrixformer-core", "mf-causal"}, ours
treated = np.zeros((30, 20), bool)
treated[:4, 15:] = True
result = estimate_att(np.random.default_rng(0).standard_normal((30, 20)) + 5 * treated, treated)
assert abs(result.att - 5) < 1, result.att
print(f"mf-causal works from its wheel: a planted effect of 5 is estimated as {result.att:.2f}")
PYTHON
env/bin/mf att --help >/dev/null
