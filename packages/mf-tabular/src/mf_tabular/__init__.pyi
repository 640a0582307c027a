from ._draws.pool import Pooled as Pooled, pool as pool
from ._evaluation.designs import dataset_bootstrap as dataset_bootstrap
from ._imputer.imputer import MatrixFormerImputer as MatrixFormerImputer
from ._plots.series import plot_series as plot_series
from ._plots.tables import plot_filled as plot_filled, plot_missing as plot_missing
