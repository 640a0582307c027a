from .expert import GENERAL as GENERAL
from .features import Featuriser as Featuriser
from .versions import CURRENT as CURRENT
