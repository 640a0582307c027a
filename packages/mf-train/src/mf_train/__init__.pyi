from ._phases import recipes as recipes, train as train
from ._recipe import Recipe as Recipe
