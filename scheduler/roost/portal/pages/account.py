"""Signing in and out, and a user's sessions and tokens."""

from aiohttp import web

from roost.portal.doorkeeper import DOORKEEPER
from roost.portal.gate import form, public
from roost.portal.rendering import page
from roost.portal.visitor import visitor
from roost.wire import calls
from roost.wire.passes import ListPasses, Passes, RevokePasses, SignOut

routes = web.RouteTableDef()


@routes.get("/sign-in")
@public
async def offer(request: web.Request) -> web.Response:
    """A link's secret is its fragment, which no browser sends. Only pressing the page's button uses it up."""
    return page(request, "sign-in.html")


@routes.post("/sign-in")
@public
async def sign_in(request: web.Request) -> web.Response:
    session = await request.app[DOORKEEPER].redeem(
        (await form(request)).get("link", ""), request.remote or ""
    )
    return web.json_response({"user": session.made.user, "secret": session.secret})


@routes.post("/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    await visitor().call(SignOut(), calls.Done)
    raise web.HTTPSeeOther("/sign-in")


@routes.get("/account")
async def account(request: web.Request) -> web.Response:
    return page(request, "account.html", passes=(await visitor().call(ListPasses(), Passes)).passes)


@routes.post("/account/revoke")
async def revoke(request: web.Request) -> web.Response:
    await visitor().call(RevokePasses(((await form(request)).get("id", ""),)), Passes)
    raise web.HTTPSeeOther("/account")
