#!/usr/bin/env bash
# Installs mf-causal into a clean environment outside the checkout, from dist/ and then from its folder, and uses it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${PYTHON:-python3}" -m venv env
cat >use.py <<'PYTHON'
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
print(f"mf-causal works alone: a planted effect of 5 is estimated as {result.att:.2f}")
PYTHON
check() {
    env/bin/pip install --quiet --no-compile --constraint "$root/constraints.txt" "$@"
    env/bin/python use.py
    env/bin/mf att --help >/dev/null
    env/bin/pip uninstall --quiet --yes matrixformer-core mf-causal
}
check --find-links "$root/dist" mf-causal
check "$root/packages/mf-core" "$root/packages/mf-causal"
