"""Which runs are of one model. They are not, unless they differ only in settings that are known not to matter."""

import re
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .report import Result, as_text

# Settings that say where or how fast a model ran, or who ran it. Any other setting may change its scores.
IMMATERIAL = re.compile(
    r"(max_)?batch(_size)?|max_num_(seqs|batched_tokens)|(continuous_)?batching|(num_)?blocks|block_size"
    r"|devices?|device_map(_option)?|gpus|parallelize|\w+_parallel(_size)?|distributed_executor_backend"
    r"|gpu_memory_utilization|mem_fraction_static|max_\w*memory\w*|low_cpu_mem_usage|swap_space|cpu_offload_gb"
    r"|enforce_eager|compile|attn_implementation|enable_(prefix_caching|chunked_prefill|lora)|max_lora_rank|is_async"
    r"|(cache|download|output|log)_dir|offload_folder|(use_|logits_)?cache(_prompt|_implementation)?"
    r"|trust_remote_code|local_files_only|use_fast_tokenizer|use_safetensors|verbose|disable_log_\w+|(top_)?logprobs"
    r"|base_url|api_base|host|port|\w*timeout|\w*retr(y|ies)\w*|\w*concurren\w+|\w+_connections|verify_certificate"
    r"|\w*(api_key|secret|password|credential)\w*|((hf|auth|use_auth|access|api)_)?token|\w*headers?|\w*seed",
    re.IGNORECASE,
)
OFF_BY_DEFAULT = re.compile(r"quant|[248]bit|low_bit|gguf|gptq|awq")
# A reader needs to see these in a name, even where the model has no other run to be told from.
ALWAYS_NAMED = re.compile(rf"{OFF_BY_DEFAULT.pattern}|dtype$|lora_\w*path|subfolder|thinking|effort|reasoning_tokens")
NARROW_TYPE = re.compile(r"int[248]|[248]bit|fp[48]|float[48]|nf4", re.IGNORECASE)
LONGEST_LABEL = 80  # characters


def material(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Return the arguments that may change a model's scores, as text. Nested ones are named like "outer.inner"."""
    settings: dict[str, str] = {}
    for name, value in arguments.items():
        if IMMATERIAL.fullmatch(name):
            continue
        if isinstance(value, Mapping):
            settings |= {f"{name}.{inner}": text for inner, text in material(value).items()}
        elif _is_set(name, as_text(value)):
            settings[name] = as_text(value)
    return settings


def named_variants(results: list[Result]) -> list[Result]:
    """Give each variant of a model a name of its own, such as "org/model@step1 (load_in_4bit)".

    Tasks bring their own settings for generation, so those tell runs apart only once they differ within a task.
    """
    runs = defaultdict(list)
    for result in results:
        runs[_base_name(result)].append(result)
    telling = {}
    for model, own in runs.items():
        by_task = defaultdict(list)
        for run in own:
            by_task[run.task].append(run.generation)
        telling[model] = _differing([run.settings for run in own]).union(*map(_differing, by_task.values()))
    return [replace(result, model=_variant_name(result, telling[_base_name(result)])) for result in results]


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def _is_set(name: str, text: str) -> bool:
    if name.endswith("dtype"):  # floats of 16 bits or more score alike
        return bool(NARROW_TYPE.search(text))
    if name == "revision" and text == "main":
        return False
    return text not in ("", "None", "{}", "[]") and not (text == "no" and OFF_BY_DEFAULT.search(name))


def _differing(runs: list[dict[str, str]]) -> set[str]:
    return {name for name in set().union(*runs) if len({run.get(name) for run in runs}) > 1}


def _base_name(result: Result) -> str:
    return f"{result.model}@{result.settings['revision']}" if "revision" in result.settings else result.model


def _variant_name(result: Result, telling: set[str]) -> str:
    label = ", ".join(
        name if text == "yes" else f"{name}={text}"
        for name, text in sorted({*result.settings.items(), *result.generation.items()})
        if name in telling or ALWAYS_NAMED.search(name)
    )
    if len(label) > LONGEST_LABEL:
        label = f"{label[: LONGEST_LABEL // 2]}...{label[-LONGEST_LABEL // 4 :]} {checksum(label)}"
    return f"{_base_name(result)} ({label})" if label else _base_name(result)
