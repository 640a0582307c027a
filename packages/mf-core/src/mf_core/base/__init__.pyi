from .arrays import (
    Floats as Floats,
    Indices as Indices,
    Mask as Mask,
    Where as Where,
    as_array as as_array,
    as_matrix as as_matrix,
    cell_name as cell_name,
)
from .atomic import atomic_path as atomic_path
from .bars import Bars as Bars, student_bars as student_bars, student_log_density as student_log_density
from .checks import check_count as check_count, check_level as check_level, check_seed as check_seed
from .distributions import Chances as Chances, Distribution as Distribution, Piece as Piece, Piecewise as Piecewise
from .errors import about as about, warn as warn
from .expert import Copula as Copula, Expert as Expert, Fitted as Fitted, Run as Run, Spec as Spec
from .grid import Grid as Grid, Triples as Triples
from .isolation import isolated as isolated
from .linalg import chunks as chunks, spans as spans
from .phrases import counted as counted, listing as listing
from .progress import track as track
from .sampling import drawn_rows as drawn_rows, without_copies as without_copies
from .scaling import (
    LIMIT as LIMIT,
    fit_scaling as fit_scaling,
    mean_and_deviation as mean_and_deviation,
    period_effects as period_effects,
    standardise as standardise,
)
from .screen import Screen as Screen, Screened as Screened
from .solutions import Solutions as Solutions
from .storage import checksum as checksum, read_tensors as read_tensors, write_tensors as write_tensors
from .timeline import Timeline as Timeline
from .wild import (
    describe_wild as describe_wild,
    lasting as lasting,
    wild_in_panel as wild_in_panel,
    wild_values as wild_values,
)
