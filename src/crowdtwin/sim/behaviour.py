"""What a behaviour is: a slow pass over the crowd, which the pair loop knows nothing of."""

from crowdtwin.sim.crowd import Crowd


class Behaviour:
    """Override the hooks that apply. Each runs once a decision, on any thread, for some of the members.

    A behaviour is never written to: what it remembers goes in `crowd.states`.
    """

    def prepare(self, crowd: Crowd) -> None:
        """Add to `crowd.states` whatever is missing, before the members are shared out."""

    def choose_goals(self, crowd: Crowd) -> None:
        """Set goals and statuses, before routing."""

    def adjust_motion(self, crowd: Crowd) -> None:
        """Change heading, desired speed and relaxation, after routing."""
