"""The results of lighteval, which are also those of the first Open LLM Leaderboard."""

from typing import Any

from ..._board.report import Report, Result, errors_of, limit_of, scores_of, setup_of, shares_of
from ..._board.variants import checksum, material

READ_APART = "model_name", "generation_parameters", "model_loading_kwargs", "system_prompt"
CHAT = "override_chat_template", "use_chat_template"


def wrote(data: dict[str, Any]) -> bool:
    return "results" in data and ("config_general" in data or any("|" in task for task in data["results"]))


def read(data: dict[str, Any], fallback: str) -> Report:
    general = data.get("config_general") or data.get("config") or {}
    config = general.get("model_config") or {}
    arguments = {"dtype": general.get("model_dtype"), **config, **(config.get("model_loading_kwargs") or {})}
    settings = material({name: value for name, value in arguments.items() if name not in (*READ_APART, *CHAT)})
    system = config.get("system_prompt") and f"system {checksum(config['system_prompt'])}"
    # These two are means over whatever happened to be in the run.
    means = [key for key in data["results"] if key == "all" or ":_average" in key]
    tasks = {key: _task_config(data, key) for key in data["results"] if key not in means}
    sizes = {key: own.get("effective_num_docs") for key, own in tasks.items()}
    seconds = shares_of(general.get("total_evaluation_time_secondes"), sizes)  # lighteval misspells this key
    results = []
    for key, own in tasks.items():
        suite, task, shots = _split_key(key)
        size = max(own.get("original_num_docs") or 0, 0) or None  # −1 where it was not counted
        limit = general.get("max_samples")
        setup = setup_of(
            limit=limit_of(limit, size and min(limit or size, size), size),
            shots=shots,
            chat=next((config[name] for name in CHAT if name in config), None),
            prompt=", ".join(filter(None, [suite, system])) or ("plain" if "system_prompt" in config else None),
            split="+".join(own.get("evaluation_splits") or ()) or None,
            samples=size,
        )
        if entries := scores_of(data["results"][key]):
            result = Result(
                str(general.get("model_name") or fallback),
                task,
                entries,
                setup,
                lower=_directions(own),
                seconds=seconds.get(key),
                timed_alone=len(tasks) == 1,
                commit=str(general.get("model_sha") or ""),
                settings=settings,
                generation=material(config.get("generation_parameters") or {}),
                errors=errors_of(data["results"][key]),
            )
            results.append(result)
    return Report(results, {}, {f"mean {key!r}": "it is over whichever tasks were in the run" for key in means})


def _split_key(key: str) -> tuple[str | None, str, str | None]:
    """Return the suite, task and shots of a key such as "suite|task|shots", or the later "task|shots"."""
    fields = key.split("|")
    if len(fields) > 2:
        return fields[0], fields[1], fields[2]
    return None, fields[0], fields[1] if fields[1:] else None


def _task_config(data: dict[str, Any], key: str) -> dict[str, Any]:
    configs = data.get("config_tasks") or {}
    own = configs.get(key, configs.get(key.rpartition("|")[0]))
    return own if isinstance(own, dict) else {}


def _directions(config: dict[str, Any]) -> dict[str, bool]:
    lower: dict[str, bool] = {}
    for metric in config.get("metrics") or config.get("metric") or ():
        higher = metric.get("higher_is_better") if isinstance(metric, dict) else None
        if higher is not None:
            named = higher if isinstance(higher, dict) else {metric["metric_name"]: higher}
            lower |= {name: not value for name, value in named.items() if isinstance(value, bool)}
    return lower
