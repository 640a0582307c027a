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
    """For each case's arguments, the job's figures and its peak memory, from one run in a fresh process."""
    runs = {}
    for name, arguments in cases.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            runs[name] = process.submit(_run, job, *arguments).result()
    return pd.DataFrame(runs).T


def _run(job: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    figures, peak = job(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures | {"peak GB": peak * (1 if sys.platform == "darwin" else 1024) / 1e9}
