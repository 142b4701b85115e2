"""Run every experiment for a site, and draw them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.validation import standard
from crowdtwin.twin.studies.validation.plots import save_figure
from crowdtwin.twin.studies.validation.site_plan import SiteExperiments
from crowdtwin.twin.studies.validation.trial import Check, Experiment


@dataclass(frozen=True)
class Validation:
    levels: Mapping[str, tuple[Experiment, ...]]  # one person, small group, whole site
    plots: tuple[Path, ...]

    @property
    def checks(self) -> list[Check]:
        return [check for level in self.levels.values() for one in level for check in one.checks]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def validate(
    site: Site, out: str | Path, *, threads: int = 1, progress: Callable[[float], None] = lambda share: None
) -> Validation:
    """Check that people walk plausibly on the site's plan, under its parameters.

    Args:
        site: one with a plan.
        out: the folder for the plots: one each for one person, small groups and the whole site.
        threads: for the simulator.
        progress: called with the share that is done.

    Raises:
        InputError: the site has no plan.
    """
    out = Path(out)
    model = site.settings.model
    own = SiteExperiments(site.require_space().plan, model, threads)
    in_groups = (standard.head_on, standard.counterflow, standard.corner, standard.bottleneck)
    planned: dict[str, list[Callable[[], Experiment]]] = {
        "one person": [partial(standard.free_walk, model), own.routes],
        "small group": [partial(experiment, model) for experiment in in_groups],
        "whole site": [
            partial(standard.speed_and_density, model),
            own.evacuation,
            own.convergence,
            own.crossing,
        ],
    }
    out.mkdir(parents=True, exist_ok=True)
    levels: dict[str, tuple[Experiment, ...]] = dict.fromkeys(planned, ())
    plots = tuple(out / f"{level.replace(' ', '-')}.png" for level in planned)
    for (level, experiments), plot in zip(planned.items(), plots, strict=True):
        for run in experiments:
            levels[level] += (run(),)
            progress(sum(map(len, levels.values())) / sum(map(len, planned.values())))
        save_figure(f"{site.name}: {level}", levels[level], plot)
    return Validation(levels, plots)
