from .base.messages import InputError as InputError, InputWarning as InputWarning
from .engine.completion import Completion as Completion
from .engine.context import Context as Context, complete as complete
from .engine.models import load_model as load_model
from .network.axial import Network as Network
from .network.config import NetworkConfig as NetworkConfig
