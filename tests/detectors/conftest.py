import pytest
from support.detection import context_of, run_detector
from support.incidents import walkers
from support.sites import hall, write_site

from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.twin.site.reader import load_site


@pytest.fixture(scope="session")
def context(tmp_path_factory):
    return context_of(load_site(write_site(tmp_path_factory.mktemp("hall"), hall())))


@pytest.fixture(scope="session")
def baselines(context):
    """The memory of a twin that has watched ten minutes of people crossing the hall."""
    detector = ResidualDetector(context, {})
    assert not run_detector(detector, walkers(seconds=600, rate=1.25, arrivals=2.5, seed=99)).alerts
    return detector.state_dict()
