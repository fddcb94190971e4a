"""glite-wms-job-delegate-proxy, glite-ce-delegate-proxy and glite-ce-proxy-renew."""

import hashlib
from typing import Literal
from urllib.parse import quote

from roost.cli.glite import common
from roost.cli.glite.service import Service
from roost.cli.glite.session import Session
from roost.client.reading import read_file
from roost.model.errors import RoostError
from roost.wire import glite


def main(arguments: list[str]) -> int:
    renews = common.program() == "glite-ce-proxy-renew"
    parser = common.Parser(
        f"{'Renew' if renews else 'Give'} a CE's copy of your proxy or token, for your jobs."
    )
    parser.endpoint()
    if common.is_cream():
        parser.add_argument("names", nargs="+" if renews else 1, metavar="DELEGATION")
    else:
        add_options(parser)
        parser.report_file()
    given = parser.read(arguments)
    session = Session(given)
    service = session.connect()
    if common.is_cream():
        for name in given.names:
            delegate(service, name, "renew" if renews else "new")
            if not given.nomsg:  # The spelling is CREAM's, which scripts look for.
                done = "renewed" if renews else "delegated"
                print(
                    f"Proxy with delegation id [{name}] succesfully {done} to endpoint [{service.endpoint}]"
                )
        return 0
    session.announce(service)
    name = _automatic(service) if given.automatic else _named(session)
    if not name:
        raise RoostError("name the delegation with -d, or have a name made with -a")
    delegate(service, name, "new")
    lines = ("Your proxy has been successfully delegated to the WMProxy(s):", str(service.endpoint))
    common.report(given, common.success(*lines, f"with the delegation identifier: {name}"), "The result is")
    return 0


def add_options(parser: common.Parser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "-a",
        "--autm-delegation",
        dest="automatic",
        action="store_true",
        help="delegate now, under a made-up name",
    )
    add(
        "-D" if common.is_cream() else "-d",
        "--delegationid",
        "--delegationId",
        dest="name",
        metavar="NAME",
        help="the delegation's name",
    )


def for_submission(session: Session, service: Service) -> str:
    """The name of the jobs' delegation. With a token they need have none."""
    if not session.given.automatic and (name := _named(session)):
        return name
    if session.given.automatic or common.is_older():
        delegate(service, name := _automatic(service), "reuse")
        return name
    if service.credential.proxy:
        raise RoostError(
            f"delegate your proxy with -a, or name an earlier delegation with {'-D' if common.is_cream() else '-d'}"
        )
    return ""


def delegate(service: Service, name: str, mode: Literal["new", "reuse", "renew"]) -> None:
    path = f"delegation?name={quote(name, errors='replace')}"
    if request := service.ask(path, glite.Delegate(mode, service.credential.token), glite.ToSign).request:
        from roost.cli.glite import proxies

        service.send("PUT", path, proxies.sign(service.credential.proxy, request), glite.ToSign)


def _named(session: Session) -> str:
    return str(session.given.name or "".join(session.setting("DelegationId")[:1]))


def _automatic(service: Service) -> str:
    """The same for one credential, so that a loop of submissions delegates once."""
    if proxy := service.credential.proxy:
        return f"auto-{hashlib.sha256(read_file(proxy)).hexdigest()[:20]}"
    return f"auto-{hashlib.sha256(service.credential.token.encode()).hexdigest()[:20]}"
