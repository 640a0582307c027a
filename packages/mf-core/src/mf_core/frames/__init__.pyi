from .times import (
    Times as Times,
    packed_dates as packed_dates,
    period_name as period_name,
    read_times as read_times,
    time_order as time_order,
    time_ranks as time_ranks,
)
