"""The tables that HELM's summariser writes for a group of scenarios."""

from typing import Any

from ..._board.report import Report, Result, UnusableError, is_number
from ..._board.summaries import SUMMARY


def wrote(data: Any) -> bool:
    table = data[0] if isinstance(data, list) and data else data
    return isinstance(table, dict) and {"header", "rows"} <= set(table)


def read(data: Any) -> Report:
    """Read the first table, which holds the main metrics. The others hold efficiency, or break those down."""
    table, *others = data if isinstance(data, list) else [data]
    header, rows = table["header"], table["rows"]
    if not header or not str(header[0]["value"]).startswith("Model"):
        raise UnusableError("it is a table of HELM, but its rows are not models")
    skipped = {f"table {other['title']!r}": "only a group's first table is read" for other in others}
    directed = any("lower_is_better" in cell for cell in header)
    columns: dict[str, dict[str, int]] = {}  # by task, then metric
    for number, cell in enumerate(header[1:], 1):
        if cell["value"] in ("Mean win rate", "Mean score"):
            skipped[f"column {cell['value']!r}"] = SUMMARY
        elif directed and "lower_is_better" not in cell:
            skipped[f"column {cell['value']!r}"] = "it has no better or worse, and is no score"
        else:
            task, metric = _task_and_metric(cell)
            columns.setdefault(task, {}).setdefault(metric, number)
    results = []
    for task, metrics in columns.items():
        lower = {metric: header[number]["lower_is_better"] for metric, number in metrics.items() if directed}
        for row in rows:
            if entries := {
                metric: row[at]["value"] for metric, at in metrics.items() if is_number(row[at].get("value"))
            }:
                results.append(Result(str(row[0]["value"]), task, entries, lower=lower, headline=next(iter(metrics))))
    runs = {
        task: {name for row in rows for name in row[min(metrics.values())].get("run_spec_names") or ()}
        for task, metrics in columns.items()
    }
    parts = {task: {other for other, theirs in runs.items() if theirs and theirs < own} for task, own in runs.items()}
    return Report(results, {task: found for task, found in parts.items() if found}, skipped)


def _task_and_metric(cell: dict[str, Any]) -> tuple[str, str]:
    if "run_group" in (metadata := cell.get("metadata") or {}):
        return metadata["run_group"], " ".join(filter(None, [metadata["metric"], metadata.get("perturbation")]))
    task, _, metric = cell["value"].rpartition(" - ")
    return task or metric, metric
