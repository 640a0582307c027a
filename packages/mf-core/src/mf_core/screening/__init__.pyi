from .screen import Screen as Screen
from .wild import (
    describe_wild as describe_wild,
    lasting as lasting,
    looks_like_a_code as looks_like_a_code,
    missing_codes as missing_codes,
    wild_in_panel as wild_in_panel,
    wild_values as wild_values,
)
