"""`delegations`: the client asks for a certificate request, and puts back the proxy that it signed."""

from http import HTTPStatus

from aiohttp import web

from roost.ce.delegations import Delegations
from roost.ce.rest import exchange
from roost.model.errors import RoostError


class DelegationsResource:
    def __init__(self, delegations: Delegations) -> None:
        self._delegations = delegations

    def routes(self) -> list[web.RouteDef]:
        every, one = f"{exchange.BASE}/{{_:delegations/?}}", f"{exchange.BASE}/delegations/{{id}}"
        return [
            web.get(every, self._list),
            web.post(every, self._new),
            web.put(one, self._complete),
            web.post(one, self._act),
        ]

    async def _list(self, request: web.Request) -> web.Response:
        ids = self._delegations.ids(exchange.user().identity)
        return exchange.reply(request, "delegations", {"delegation": [{"id": found} for found in ids]})

    async def _new(self, request: web.Request) -> web.Response:
        exchange.action(request, ("new",))
        if request.query.get("type", "x509") != "x509":
            raise RoostError("only X.509 proxies can be delegated")
        return self._to_sign(request, await self._delegations.create(exchange.user().identity))

    async def _complete(self, request: web.Request) -> web.Response:
        self._delegations.complete(
            exchange.user().identity, request.match_info["id"], await exchange.body(request)
        )
        return web.Response()

    async def _act(self, request: web.Request) -> web.Response:
        if exchange.action(request, ("renew", "delete")) == "renew":
            return self._to_sign(request, request.match_info["id"])
        self._delegations.remove(exchange.user().identity, request.match_info["id"])
        return web.Response()

    def _to_sign(self, request: web.Request, delegation: str) -> web.Response:
        return web.Response(
            status=HTTPStatus.CREATED,
            body=self._delegations.request(exchange.user().identity, delegation),
            content_type="application/x-pem-file",
            headers={"Location": f"{exchange.base_path(request)}/delegations/{delegation}"},
        )
