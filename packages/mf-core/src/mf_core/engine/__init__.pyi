from .blend import Blend as Blend
from .completer import Completer as Completer
from .completion import as_angles as as_angles, label_chances as label_chances, moved as moved, truncated as truncated
from .evaluation import Suite as Suite, evaluate as evaluate, predicted_at as predicted_at, share_inside as share_inside
from .holdout import cells_to_hide as cells_to_hide
from .models import (
    WEIGHTS as WEIGHTS,
    Model as Model,
    ModelSpec as ModelSpec,
    SavedFit as SavedFit,
    check_no_network as check_no_network,
    describe_hardware as describe_hardware,
    findable as findable,
    prepare as prepare,
    resolve_device as resolve_device,
)
from .series import SeriesCompleter as SeriesCompleter
from .series_wide import SideBySide as SideBySide
