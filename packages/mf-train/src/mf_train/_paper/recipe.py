"""The paper's five runs (section 2.1 and appendix A.3), at full size and at toy size."""

from dataclasses import replace
from functools import partial
from statistics import fmean

from mf_core import NetworkConfig
from mf_core.network import Execution

from .._objective import Objective
from .._ratings.prior import FAMILIES
from .._recipe import Recipe, Schedule, Selection
from . import prior as priors
from .prior import Mixture, Size

GROWTH = {  # the share of the size-extension phase after which each size begins
    0.0: Size((256, 512), (128, 256)),
    0.1: Size((512, 1024), (256, 512)),
    0.3: Size((768, 1536), (384, 768)),
    0.6: Size((1024, 2000), (512, 1000)),
}


def paper() -> list[Recipe]:
    return _phases("paper", NetworkConfig.paper(), Mixture(), GROWTH)


def paper_recsys() -> Recipe:
    """The rating expert, to be begun from the general one. The paper does not describe its training."""
    *_, main, extension = paper()
    return replace(
        main,
        name="paper-recsys",
        prior=lambda rng: priors.ratings(rng, rng.choice(list(FAMILIES), p=list(FAMILIES.values()))),
        validation={family: partial(priors.ratings, family=family) for family in FAMILIES},
        steps=32_000,
        execution=extension.execution,
        start=None,
        teachers=(),
    )


def debug() -> list[Recipe]:
    """Sizes, step counts and learning rates differ from the paper's. So does precision: most CPUs crawl in BF16."""
    network = NetworkConfig(width=32, blocks=2, heads=2, hidden=64, border=2, bins=64)
    mixture = Mixture(spectral=Size((12, 24), (6, 10)), latent=Size((10, 20), (5, 10)))
    growth = {share: Size((20 + 4 * n, 28 + 4 * n), (8 + 2 * n, 10 + 2 * n)) for n, share in enumerate(GROWTH)}
    return [
        replace(
            recipe,
            steps=steps,
            batches=2,
            schedule=replace(recipe.schedule, peak=peak, warmup=10),
            execution=replace(recipe.execution, tokens=512, cells=256, autocast=False),
            bf16_parameters=False,
            validation_batches=4,
            validate_every=steps // 4,
            save_every=10,
        )
        for recipe, steps, peak in zip(
            _phases("debug", network, mixture, growth),
            (60, 60, 60, 120, 40),
            (5e-3, 2e-3, 2e-3, 2e-3, 5e-4),
            strict=True,
        )
    ]


def _phases(name: str, network: NetworkConfig, mixture: Mixture, growth: dict[float, Size]) -> list[Recipe]:
    main = Recipe(
        name=f"{name}/main",
        network=network,
        features=None,
        prior=mixture.draw,
        validation={label: partial(mixture.component, label=label) for label in mixture.components},
        steps=128_000,
        schedule=Schedule(peak=1e-5, warmup=600),
        objective=Objective(),
        weight_decay=0.02,
        clip=0.5,
        averaging=0.0,
        validation_batches=32,
        validate_every=2000,
        save_every=1000,
        batches=2,
        optimiser="adamw",
        execution=Execution(tokens=1 << 16, cells=1 << 13, autocast=True),
        selection=Selection(fmean),
        start=f"{name}/base",
        teachers=(f"{name}/teacher-1", f"{name}/teacher-2"),
    )
    small = partial(priors.base, size=mixture.latent)
    # The paper gives neither this phase's loss, batch size, warm-up nor clipping.
    base = replace(
        main,
        name=f"{name}/base",
        prior=small,
        validation={"latent factor/mcar": small},
        steps=17_000,
        schedule=Schedule(peak=2e-4, warmup=600),
        objective=Objective(point_weight=0.0, cdf_weight=0.0),
        weight_decay=0.025,
        validate_every=1000,
        batches=8,
        bf16_parameters=True,
        start=None,
        teachers=(),
    )
    teachers = [
        replace(main, name=teacher, prior=prior.draw, steps=64_000, teachers=())
        for teacher, prior in zip(main.teachers, (mixture, replace(mixture, families=priors.CONTINUOUS)), strict=True)
    ]
    stages = {share: partial(mixture.extended, size=size) for share, size in growth.items()}
    extension = replace(
        main,
        name=f"{name}/extension",
        stages=dict(stages),
        validation={"main size": mixture.draw, "large": replace(mixture, spectral=growth[max(growth)]).draw_spectral},
        steps=5000,
        schedule=Schedule(peak=5e-6, warmup=200),
        validate_every=500,
        save_every=50,
        execution=replace(main.execution, recompute=True),
        selection=Selection(fmean, guarded="main size"),
        start=main.name,
    )
    return [base, *teachers, main, extension]
