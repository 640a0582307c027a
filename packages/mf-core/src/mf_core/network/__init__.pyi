from .axial import Cells as Cells
from .checkpoint import (
    MODEL as MODEL,
    Checkpoint as Checkpoint,
    load_checkpoint as load_checkpoint,
    save_checkpoint as save_checkpoint,
)
from .config import Execution as Execution
from .sparse import query as query, remember as remember
