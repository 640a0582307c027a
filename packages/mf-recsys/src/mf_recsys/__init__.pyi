from ._evaluation.suite import evaluate as evaluate
from ._recommender import MatrixFormerRecommender as MatrixFormerRecommender
