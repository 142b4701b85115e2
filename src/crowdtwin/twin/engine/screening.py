"""Leave out the rows of an observation that do not fit the site."""

from crowdtwin.ingest.observations import Decoded, Observation, Rejection, TrackFrame
from crowdtwin.twin.site.site import Site


def screen(site: Site, observation: Observation) -> Decoded:
    """A pure function, so that a service can tell the sender at once what the engine will leave out."""
    if isinstance(observation, TrackFrame) and site.plan is None:
        cause = "tracks need a plan: add `plan` to the site file"
        return Decoded(rejections=(Rejection(source=observation.source, place="frame", cause=cause),))
    return Decoded((observation,))
