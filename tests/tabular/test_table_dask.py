"""A fitted imputer on a Dask DataFrame."""

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from mf_core import InputError
from mf_tabular import MatrixFormerImputer

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture
def table(gappy):
    """With its text stored as Dask stores it."""
    return dd.from_pandas(gappy.reset_index(drop=True), npartitions=1).compute()


def test_two_workers_give_the_values_of_memory(table):
    fitted = MatrixFormerImputer(add_indicator=True).fit(table[:60])
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        lazy = fitted.transform(dd.from_pandas(table, npartitions=6))
        filled = lazy.compute()
        workers = list(client.nthreads())
        # Each worker must be able to do it alone, whichever of them the scheduler chose above.
        alone = [pd.concat(client.compute(lazy.to_delayed(), workers=[worker], sync=True)) for worker in workers]
    assert len(workers) == 2
    for result in (filled, *alone):
        assert_frame_equal(result, fitted.transform(table), atol=1e-4)


def test_it_is_lazy_and_keeps_the_fit_that_it_was_given(imputer, table):
    seen = []

    def watch(partition):
        seen.append(len(partition))
        return partition

    frame = dd.from_pandas(table, npartitions=3)
    fitted = imputer().set_output(transform="pandas").fit(table)
    expected, lazy = fitted.transform(table), fitted.transform(frame.map_partitions(watch, meta=frame))
    assert (seen, lazy.npartitions) == ([], 3)
    assert lazy.dtypes.equals(frame.dtypes)
    fitted.fit(table[:20])
    assert_frame_equal(lazy.compute(scheduler="threads"), expected, atol=1e-4)
    assert seen == [30, 30, 30]


def test_fit_asks_for_a_sample(imputer, table):
    with pytest.raises(InputError, match="pass a sample"):
        imputer().fit(dd.from_pandas(table, npartitions=2))


def test_booleans_with_gaps_and_an_unseen_category_join(imputer, tmp_path):
    x = np.arange(40.0)
    table = pd.DataFrame(
        {"x": x, "high": pd.Series(x > 20, dtype=object).mask(x % 7 == 0), "kind": [*"uv" * 19, "u", "w"]}
    )
    pq.write_table(pa.Table.from_pandas(table).replace_schema_metadata(), tmp_path / "in.parquet")
    with dask.config.set(scheduler="synchronous"):
        frame = dd.read_parquet(tmp_path / "in.parquet").repartition(npartitions=2).astype({"kind": "category"})
        filled = imputer().fit(frame.head(18)).transform(frame)
        filled.to_parquet(tmp_path / "out")
        assert filled.compute().kind.tolist() == table.kind.tolist()
    assert pd.read_parquet(tmp_path / "out").high.dtype == bool
