from .conditioning import (
    Rows as Rows,
    condition as condition,
    correlate_gaps as correlate_gaps,
    moments_of as moments_of,
)
from .fitting import (
    factor_penalty as factor_penalty,
    fit_gaussian as fit_gaussian,
    trusted_strength as trusted_strength,
)
from .lowrank import fit_low_rank as fit_low_rank
