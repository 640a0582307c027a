"""Time and memory, as every benchmark measures them."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

import pandas as pd

T = TypeVar("T")


def timed(job: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The median of the elapsed seconds, and the job's last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def with_peak_memory(job: Callable[..., dict[str, float]], cases: Mapping[Any, tuple[Any, ...]]) -> pd.DataFrame:
    """For each case's arguments, the job's figures and its peak memory: medians over three fresh processes.

    The cases take turns, so that a change in the machine's speed falls on all of them.
    """
    runs: dict[Any, list[dict[str, float]]] = {name: [] for name in cases}
    for name, arguments in [*cases.items()] * 3:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            runs[name].append(process.submit(_run, job, *arguments).result())
    return pd.DataFrame({name: pd.DataFrame(figures).median() for name, figures in runs.items()}).T


def _run(job: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    figures, peak = job(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures | {"peak GB": peak * (1 if sys.platform == "darwin" else 1024) / 1e9}
