from ._board.leaderboard import Leaderboard as Leaderboard
from ._evaluation.backtest import Backtest as Backtest, backtest as backtest
from ._reading.loading import load_scores as load_scores
from ._results.comparison import compare_models as compare_models
from ._results.prediction import ScorePrediction as ScorePrediction, predict_scores as predict_scores
from ._results.selection import next_task as next_task, select_tasks as select_tasks
