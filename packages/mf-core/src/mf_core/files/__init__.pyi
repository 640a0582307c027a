from .options import ReadOptions as ReadOptions
from .reading import read_table as read_table
from .sheet import Sheet as Sheet
from .writing import write_table as write_table
