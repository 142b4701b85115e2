"""The names of a site's topics."""

from urllib.parse import unquote

from crowdtwin.twin.service.escaping import escaped


class Topics:
    def __init__(self, site_name: str) -> None:
        self.root = f"crowdtwin/{_level(site_name)}"
        self.status = self.of("status")
        self.alerts = self.of("alerts")

    def of(self, *names: str) -> str:
        """The topic whose levels under the site are these names."""
        return "/".join([self.root, *map(_level, names)])

    def name_under(self, branch: str, topic: str) -> str | None:
        """What follows the branch in a topic, or None for a topic elsewhere."""
        prefix = f"{self.of(branch)}/"
        return unquote(topic.removeprefix(prefix)) if f"{topic}/".startswith(prefix) else None


def _level(name: str) -> str:
    return escaped(name, lambda letter: letter in "/+#")
