import pytest
from support.incidents import walkers
from support.sites import hall, write_site
from support.watching import scene_of, watch

from crowdtwin.detectors.checks.residual import Residual
from crowdtwin.twin.site.reader import load_site


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return scene_of(load_site(write_site(tmp_path_factory.mktemp("hall"), hall())))


@pytest.fixture(scope="session")
def habits(scene):
    """The memory of a twin that has watched ten minutes of people crossing the hall."""
    detector = Residual(scene, {})
    assert not watch(detector, walkers(seconds=600, rate=1.25, arrivals=2.5, seed=99)).alerts
    return detector.state_dict()
