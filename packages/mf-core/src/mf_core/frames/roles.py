"""Finding the column that holds a role, such as the users or the time, and saying which was found."""

import re
from collections.abc import Hashable, Iterable, Mapping

from ..base import InputError, listing


def plain_name(name: Hashable) -> str:
    """Return a name in lower case and without punctuation, so that 'User ID' and 'user_id' are the same."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def as_typed(columns: Iterable[Hashable], name: Hashable) -> Hashable:
    """Return the column that was typed as `name`, or else that name. A file with no header has numbered columns."""
    return next((column for column in columns if str(column) == name), name)


def named_column(columns: Iterable[Hashable], name: Hashable, role: str | None = None) -> Hashable:
    """Return the column that the user named for a `role`, or refuse a name that no single column has."""
    columns = list(columns)
    name = as_typed(columns, name)
    if name not in columns:
        purpose = f" for the {role}" if role else ""
        raise InputError(f"there is no column {name!r}{purpose}; the columns are {listing(columns, 20)}")
    if columns.count(name) > 1:
        raise InputError(f"column {name!r} occurs twice; keep one")
    return name


def describe_roles(columns: Mapping[str, Hashable]) -> str:
    """Say which column holds each role that has one."""
    return ", ".join(f"{role} in column {name!r}" for role, name in columns.items() if name is not None)


def switched_on(options: Mapping[str, str], name: str) -> bool:
    """Read an option of the command line that is yes or no, and no by default."""
    if (answer := options.get(name, "no").lower()) not in ("yes", "true", "no", "false"):
        raise InputError(f"{name} takes yes or no, or true or false; got {options[name]!r}")
    return answer in ("yes", "true")
