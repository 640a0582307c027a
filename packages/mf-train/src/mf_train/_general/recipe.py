"""The recipe of the general expert that ships with mf-core."""

from mf_core import NetworkConfig
from mf_core.experts.general import CURRENT

from .._objective import Objective
from .._recipe import Prior, Recipe, Schedule
from . import prior as general
from .episodes import prepare


def _family(name: str) -> Prior:
    return lambda rng: prepare(general.draw_family(rng, name))


def compact() -> Recipe:
    return Recipe(
        name="compact",
        network=NetworkConfig.compact(),
        features=CURRENT.name,
        prior=lambda rng: prepare(general.draw(rng)),
        validation={name: _family(name) for name in general.FAMILIES},
        steps=10_000,
        schedule=Schedule(peak=2e-3, warmup=100, decay=0.85, floor=0.02),
        objective=Objective(point_weight=8.0, huber_threshold=2.5),
        validation_batches=32,
        validate_every=2000,
    )
