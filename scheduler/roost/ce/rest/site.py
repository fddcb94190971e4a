"""The interface's versions, and `info`: what the site offers."""

import re

from aiohttp import web

from roost.ce.batch import Batch
from roost.ce.mapping import Mapper
from roost.ce.rest import exchange
from roost.dialects.arc import glue
from roost.model.errors import RoostError


class SiteResource:
    def __init__(self, name: str, port: int, batch: Batch, mapper: Mapper) -> None:
        self._name, self._port, self._batch, self._mapper = name, port, batch, mapper

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(f"{exchange.ROOT}{{_:/?}}", self._versions),
            web.get(f"{exchange.BASE}/info", self._information),
        ]

    async def _versions(self, request: web.Request) -> web.Response:
        return exchange.reply(request, "versions", {"version": exchange.VERSIONS})

    async def _information(self, request: web.Request) -> web.Response:
        if request.query.get("schema", "glue2") != "glue2":
            raise RoostError("the only schema is glue2")
        nodes = await self._batch.nodes(self._mapper.onlooker(exchange.user()))
        return exchange.reply(request, "InfoRoot", glue.site(self._name, self._address(request), nodes))

    def _address(self, request: web.Request) -> str:
        """The one by which the client has reached the CE. ARC's clients leave the port out of Host."""
        has_port = re.search(r":[0-9]+$", request.host)
        return f"https://{request.host}/arex" if has_port else f"https://{request.host}:{self._port}/arex"
