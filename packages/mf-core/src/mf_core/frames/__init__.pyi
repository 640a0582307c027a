from .limits import is_censored as is_censored, read_limits as read_limits
from .roles import (
    as_typed as as_typed,
    describe_roles as describe_roles,
    named_column as named_column,
    plain_name as plain_name,
    switched_on as switched_on,
)
from .times import (
    Times as Times,
    packed_dates as packed_dates,
    period_name as period_name,
    read_times as read_times,
    time_order as time_order,
    time_ranks as time_ranks,
)
