"""Roost, a batch scheduler. `connect` and `Executor` lead to all of its Python API."""

__version__ = "0.4.0"

# Every command imports this package, so it imports nothing, not even `typing`, until a name is asked for.
TYPE_CHECKING = False

_HOMES = {
    "api.executor": ("Executor",),
    "api.job": ("Job", "Result"),
    "api.options": ("Options", "Resources"),
    "api.records": ("Event", "JobInfo", "NodeInfo", "Why"),
    "api.site": ("Site", "connect"),
    "model.errors": ("InputError", "JobFailed", "NoSuchJob", "RoostError", "RoostWarning", "Unreachable"),
    "model.job": ("State",),
}

if TYPE_CHECKING:
    from roost.api.executor import Executor as Executor
    from roost.api.job import Job as Job
    from roost.api.job import Result as Result
    from roost.api.options import Options as Options
    from roost.api.options import Resources as Resources
    from roost.api.records import Event as Event
    from roost.api.records import JobInfo as JobInfo
    from roost.api.records import NodeInfo as NodeInfo
    from roost.api.records import Why as Why
    from roost.api.site import Site as Site
    from roost.api.site import connect as connect
    from roost.model.errors import InputError as InputError
    from roost.model.errors import JobFailed as JobFailed
    from roost.model.errors import NoSuchJob as NoSuchJob
    from roost.model.errors import RoostError as RoostError
    from roost.model.errors import RoostWarning as RoostWarning
    from roost.model.errors import Unreachable as Unreachable
    from roost.model.job import State as State
else:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(__import__(f"roost.{home}", fromlist=[name]), name)
        raise AttributeError(f"module 'roost' has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__all__]
