"""Hold-outs, scores and baselines for `mf evaluate`."""
