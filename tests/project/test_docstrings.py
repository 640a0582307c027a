"""Every public name has a docstring, which names each of its parameters."""

import inspect
import re
from dataclasses import fields, is_dataclass
from functools import cached_property
from importlib import import_module

import pytest

MODULES = [
    "mf_core",
    "mf_core.plugins",
    "mf_core.testing",
    "mf_tabular",
    "mf_causal",
    "mf_recsys",
    "mf_llmeval",
    "mf_train",
]
GENERATED = re.compile(r"set_\w+_request")  # by scikit-learn


def public(module):
    """Yield each function and class, and the methods and properties that the project gives a class."""
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isfunction(thing) or inspect.isclass(thing):
            yield name, thing
        owners = [owner for owner in getattr(thing, "__mro__", ()) if owner.__module__.startswith("mf_")]
        for member in {member for owner in owners for member in vars(owner)}:
            own = inspect.getattr_static(thing, member)
            if member.startswith("_") or GENERATED.fullmatch(member) or member in getattr(thing, "__annotations__", ()):
                continue
            if isinstance(own, property | cached_property):
                yield f"{name}.{member}", own
            elif inspect.isroutine(own):
                yield f"{name}.{member}", getattr(thing, member)


def undocumented(thing):
    """Return what the docstring lacks. A dataclass's field may have a `#:` comment instead, which Sphinx shows."""
    text = thing.__doc__ or ""
    if not text or (is_dataclass(thing) and text.startswith(f"{thing.__name__}(")):
        return ["a docstring"]
    if is_dataclass(thing):
        source = "".join(inspect.getsource(owner) for owner in thing.__mro__ if is_dataclass(owner))
        names = [
            own.name for own in fields(thing) if not re.search(rf"#: .*\n +{own.name}:| {own.name}:.*  #: ", source)
        ]
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        names = []
    else:
        names = list(inspect.signature(thing).parameters) if callable(thing) else []
    quoted = " ".join(re.findall(r"`([^`]*)`", text))
    headings = " ".join(re.findall(r"^ *([\w, ]+) : ", text, re.MULTILINE))  # as NumPy's style has them
    return [
        name for name in names if name not in ("self", *re.findall(r"\w+", f"{quoted} {headings}")) and name[0] != "_"
    ]


@pytest.mark.parametrize("module", MODULES)
def test_each_public_docstring_names_its_parameters(module):
    things = dict(public(import_module(module)))
    assert things
    assert {name: lacks for name, thing in things.items() if (lacks := undocumented(thing))} == {}
