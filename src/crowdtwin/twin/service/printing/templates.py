"""Render a page that extends `page.html.jinja`, with users' text escaped."""

from collections.abc import Callable, Mapping
from functools import cache

import jinja2

CONTENT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src 'self'; form-action 'self'"
)
PAGE_HEADERS = {"Content-Security-Policy": CONTENT_POLICY}


def render_page(
    package: str, template: str, values: Mapping[str, object], **filters: Callable[..., object]
) -> str:
    """The HTML of a template that lies in a package.

    Args:
        package: its dotted name.
        template: the file's name.
        values: what the template reads.
        filters: functions of their arguments alone, which must be the same objects on each call.
    """
    return _templates(package, **filters).get_template(template).render(values)


@cache
def _templates(package: str, **filters: Callable[..., object]) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name, ".") for name in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(filters, number=format)
    templates.globals["CONTENT_POLICY"] = CONTENT_POLICY
    return templates
