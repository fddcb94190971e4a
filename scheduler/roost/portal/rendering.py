"""Templates into pages. Every value is escaped, and a name that is not given is an error."""

from datetime import UTC, datetime

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from yarl import URL

from roost import __version__
from roost.model.text import printable
from roost.model.units import format_duration, format_size
from roost.portal import assets, visitor

#: A section's address and name, and the key that leads there after `g`.
_SECTIONS = (
    ("/", "Overview", "o"),
    ("/nodes", "Nodes", "n"),
    ("/jobs", "Jobs", "j"),
    ("/shares", "Shares", "s"),
    ("/request", "Request", "r"),
)
_COMPRESS_FROM = 50_000


def _moment(seconds: float) -> Markup:
    """The page's script puts it in the reader's time zone."""
    at = datetime.fromtimestamp(seconds, UTC)
    return Markup('<time datetime="{:%Y-%m-%dT%H:%M:%SZ}">{:%Y-%m-%d %H:%M} UTC</time>').format(at, at)


def _sentence(text: str) -> str:
    """A message, whose first word may be someone's name."""
    starts = ("a ", "the ", "there ", "this ", "that ", "too ", "cannot ", "job ", "only ", "no ")
    return f"{text[0].upper()}{text[1:]}." if text.startswith(starts) else f"{text}."


environment = Environment(
    loader=PackageLoader("roost.portal"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
environment.globals.update(asset=assets.url, sections=_SECTIONS, version=__version__)
environment.filters.update(
    size=format_size,
    duration=format_duration,
    moment=_moment,
    number="{:,.0f}".format,
    percent="{:.0%}".format,
    printable=printable,
    sentence=_sentence,
)


def page(request: web.Request, template: str, *, status: int = 200, **values: object) -> web.Response:
    """A template also gets `request`, `visitor`, and `here(NAME=VALUE)`: this address with its query changed."""

    def here(**changes: str | int | None) -> URL:
        kept = [(name, value) for name, value in request.query.items() if name not in changes]
        given = [(name, str(value)) for name, value in changes.items() if value is not None]
        return request.rel_url.with_query(kept + given)

    text = environment.get_template(template).render(
        values, request=request, visitor=visitor.current.get(), here=here
    )
    response = web.Response(
        body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8"
    )
    # Another site may have chosen a query, and then a compressed size could tell an eavesdropper about private text.
    if len(text) > _COMPRESS_FROM and not request.query_string:
        response.enable_compression()
    return response
