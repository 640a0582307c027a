"""MatrixFormer: a full distribution for every missing cell of a matrix."""

from typing import TYPE_CHECKING

from ._config import NetworkConfig
from ._errors import InputError, InputWarning
from ._lazy import lazy_names

if TYPE_CHECKING:
    from ._completion import Completion
    from ._context import Context, complete
    from ._models import load_model
    from ._network import Network

__all__ = ["Completion", "Context", "InputError", "InputWarning", "Network", "NetworkConfig", "complete", "load_model"]

__getattr__, __dir__ = lazy_names(
    __name__,
    Completion="_completion",
    Context="_context",
    complete="_context",
    load_model="_models",
    Network="_network",
)
