"""One parser gives the order of times and the distances between them."""

import numpy as np
import pandas as pd
import pytest

from mf_core import InputError
from mf_core.frames import read_times, time_order

DAY = 86400


@pytest.mark.parametrize(
    ("labels", "wait"),
    [
        ([20231231, 20240101], DAY),
        (["20231231", "20240101"], DAY),
        ([202312, 202401], 31 * DAY),
        ([20231231, 20231232], 1),
        (["2023Q4", "Q1 2024"], 92 * DAY),
        (["2023-12", "2024-01"], 31 * DAY),
        (["2020-W53", "2021-W01"], 7 * DAY),
        (["FY2019-20", "FY2020-21"], 1),
        (["31/12/2023", "01/01/2024"], DAY),
        (["31dec2023", "01jan2024"], DAY),
        (["Dec 2023", "Jan 2024"], 31 * DAY),
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"], 3600),
        (["wave 9", "wave 10"], 1),
        ([pd.Timedelta(hours=30), pd.Timedelta(hours=31)], 3600),
    ],
)
def test_order_and_distance(labels, wait):
    assert time_order(pd.Index(labels[::-1])).tolist() == [1, 0]
    assert np.diff(read_times(pd.Series(labels)).numbers).tolist() == [wait]


def test_later_times_are_read_as_the_earlier_were():
    assert read_times(pd.Series([20240101]), "numbers").numbers.tolist() == [20240101]


def test_two_readings_may_give_an_order_but_no_distance():
    labels = pd.Index(["01/03/2024", "01/02/2024"])
    assert time_order(labels).tolist() == [1, 0]
    with pytest.raises(InputError, match="day or the month first"):
        read_times(labels)
