import io
import sys

import numpy as np
import pytest

import mf_core
from mf_core.base import messages as _progress


@pytest.mark.parametrize(("terminal", "delay", "shown"), [(True, 0, True), (False, 0, False), (True, 3600, False)])
def test_progress_shows_on_a_terminal_once_the_work_is_slow(monkeypatch, terminal, delay, shown):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    stream = Stream()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "DELAY", delay)
    table = np.random.default_rng(0).normal(size=(40, 3))
    table[::4, 0] = np.nan
    mf_core.complete(table)
    assert "chunks of rows" in stream.getvalue() if shown else stream.getvalue() == ""
