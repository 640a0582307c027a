"""Time and memory, as every benchmark measures them."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

T = TypeVar("T")


def timed(job: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The median of the elapsed seconds, and the job's last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def with_peak_memory(job: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    """The job's figures and its peak memory, from a fresh process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_run, job, *arguments).result()


def _run(job: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    figures, peak = job(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures | {"peak GB": peak * (1 if sys.platform == "darwin" else 1024) / 1e9}
