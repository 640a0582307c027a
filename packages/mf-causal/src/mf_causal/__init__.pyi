from ._evaluation.study import placebo_study as placebo_study
from ._panel.long import from_long as from_long
from ._power.markets import choose_markets as choose_markets
from ._power.plan import Power as Power, power as power
from ._results.effect import Effect as Effect, compare as compare, estimate_att as estimate_att
