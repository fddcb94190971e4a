"""Every legal step in a job's life."""

from typing import Literal

from roost.model.job import State

Trigger = Literal[
    "start",
    "stop",
    "hold",
    "release",
    "redeliver",
    "cancel",
    "complete",
    "fail",
    "retry",
    "requeue",
    "lose",
    "find",
]

_ENDINGS: dict[Trigger, State] = {
    "complete": State.COMPLETED,
    "fail": State.FAILED,
    "cancel": State.CANCELLED,
    "hold": State.HELD,
    "retry": State.WAITING,
    "requeue": State.WAITING,
    "lose": State.LOST,
}

TABLE: dict[State, dict[Trigger, State]] = {
    State.WAITING: {"start": State.RUNNING, "hold": State.HELD, "cancel": State.CANCELLED},
    State.HELD: {
        "release": State.WAITING,
        "redeliver": State.RUNNING,
        "cancel": State.CANCELLED,
        "fail": State.FAILED,
    },
    State.RUNNING: {"stop": State.STOPPING, **_ENDINGS},
    State.STOPPING: {"stop": State.STOPPING, **_ENDINGS},
    State.LOST: {"find": State.RUNNING, "release": State.WAITING, **_ENDINGS},
}
