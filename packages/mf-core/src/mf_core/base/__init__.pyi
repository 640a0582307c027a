from .arrays import (
    Floats as Floats,
    Indices as Indices,
    Mask as Mask,
    Where as Where,
    as_array as as_array,
    as_matrix as as_matrix,
    cell_name as cell_name,
    mean_and_deviation as mean_and_deviation,
    root_mean_square as root_mean_square,
    standardise as standardise,
)
from .atomic import atomic_path as atomic_path
from .bars import (
    Bars as Bars,
    standard_borders as standard_borders,
    student_bars as student_bars,
    student_log_density as student_log_density,
    student_logits as student_logits,
)
from .distributions import (
    Chances as Chances,
    Distribution as Distribution,
    Empirical as Empirical,
    Piece as Piece,
    Piecewise as Piecewise,
    Rescaled as Rescaled,
    Truncated as Truncated,
    chances_at as chances_at,
    mixture as mixture,
)
from .expert import (
    Copula as Copula,
    Expert as Expert,
    Fitted as Fitted,
    Run as Run,
    Shortlister as Shortlister,
    Spec as Spec,
)
from .grid import Grid as Grid, Triples as Triples
from .isolation import isolated as isolated
from .labels import Indicators as Indicators, Levels as Levels
from .linalg import (
    LOG2_E as LOG2_E,
    blocks as blocks,
    chunks as chunks,
    inverse_diagonal as inverse_diagonal,
    invert as invert,
    least_on_simplex as least_on_simplex,
    orthogonalised as orthogonalised,
    spans as spans,
    take_rows as take_rows,
    true_first as true_first,
    weighted_sums as weighted_sums,
)
from .messages import (
    InputError as InputError,
    about as about,
    check_count as check_count,
    check_level as check_level,
    check_seed as check_seed,
    counted as counted,
    first_line as first_line,
    listing as listing,
    tail_of as tail_of,
    track as track,
    warn as warn,
)
from .sampling import (
    RowIndex as RowIndex,
    drawn_rows as drawn_rows,
    evenly_shuffled as evenly_shuffled,
    shuffled_rows as shuffled_rows,
    without_copies as without_copies,
)
from .scaling import LIMIT as LIMIT, fit_scaling as fit_scaling, period_effects as period_effects
from .storage import (
    Arrays as Arrays,
    Solutions as Solutions,
    checksum as checksum,
    read_tensors as read_tensors,
    write_tensors as write_tensors,
)
from .timeline import Timeline as Timeline
