"""Puts the service's parts together."""

from aiohttp import web

from roost.ce.information import Information
from roost.ce.intake import Intake
from roost.ce.lifecycle import Lifecycle
from roost.ce.wms.bookkeeping import Bookkeeping
from roost.ce.wms.consoles import Consoles
from roost.ce.wms.delegations import NamedDelegations
from roost.ce.wms.outputs import Outputs
from roost.ce.wms.submissions import Submissions


def routes(lifecycle: Lifecycle, intake: Intake, information: Information) -> list[web.RouteDef]:
    bookkeeping = Bookkeeping(lifecycle)
    return [
        *Submissions(lifecycle, intake, information).routes(),
        *bookkeeping.routes(),
        *Outputs(lifecycle, bookkeeping).routes(),
        *Consoles(lifecycle).routes(),
        *NamedDelegations(lifecycle.delegations).routes(),
    ]
