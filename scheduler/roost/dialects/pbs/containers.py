"""PBS Pro's ways of naming an image: the resource container_image, and the variable CONTAINER_IMAGE."""

from msgspec.structs import replace

from roost.dialects.pbs import resources
from roost.dialects.pbs.errors import PbsError
from roost.dialects.pbs.options import RESOURCE, VARIABLE, Options
from roost.dialects.pbs.site import Site, Submitter
from roost.model.container import Container
from roost.model.errors import RoostError
from roost.model.spec import JobSpec
from roost.transfer import images

#: They are neither properties nor licences, in a chunk or out of one.
RESOURCES = _IMAGE, _ENGINE, _PORTS = "container_image", "container_engine", "container_ports"
_OPTIONS = "PBS_CONTAINER_ARGS"
_SHELL = ("-c", "[ -x /bin/bash ] && exec /bin/bash; exec /bin/sh")


def job(spec: JobSpec, options: Options, site: Site, submitter: Submitter) -> JobSpec:
    request = resources.read(options, site.is_worker)
    lists = [request.custom, *(part.resources for part in request.parts)]
    names = {str(given[_IMAGE]) for given in lists if _IMAGE in given}
    if not names and "CONTAINER_IMAGE" in options.variables:
        names = set(filter(None, [spec.environment.get("CONTAINER_IMAGE")]))
    if any(_ENGINE in given for given in lists):
        submitter.note(f"{_ENGINE} has no effect: a job gets the runtime that its worker has")
    if any(_PORTS in given for given in lists):
        problem = f"{_PORTS} is not supported: a container shares its worker's network, ports and all"
        raise _refusal(options, _PORTS, problem)
    if not names:
        return spec
    if len(names) > 1:
        raise _refusal(options, _IMAGE, f"a job has one {_IMAGE}; start other containers from its script")
    if spec.environment.get(_OPTIONS):
        raise _refusal(
            options,
            _OPTIONS,
            f"{_OPTIONS} is not supported; for options, start the container from the script",
        )
    if spec.login and spec.login.shells:
        option = options.said("Shell_Path_List")
        raise PbsError(f"{option} names a shell of the host; in a container, start the script with #!SHELL")
    if spec.login and spec.login.alone:
        spec = replace(spec, executable="/bin/sh", arguments=_SHELL)
    try:
        container = Container(images.named(names.pop(), submitter.folder))
        return images.contained(replace(spec, login=None), container, submitter.environ)
    except RoostError as error:
        raise _refusal(options, _IMAGE, f"{_IMAGE}: {error}") from None


def _refusal(options: Options, name: str, problem: str) -> PbsError:
    """At the directive that has this resource, by itself or in a chunk, or else the variable of that name."""
    holders = [RESOURCE + key for key, text in options.resources.items() if name in f"{key} {text.lower()}"]
    place = options.places.get(holders[0] if holders else VARIABLE + name.upper())
    return PbsError(f"{place}: {problem}" if place else problem)
