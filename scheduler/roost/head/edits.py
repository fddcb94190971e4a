"""Answers a request to edit jobs, once the workers of the running ones have had their say."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from roost.core.attempts import EDIT_REFUSED
from roost.core.editing import Editor, Result
from roost.dialects.htcondor.edits import Editing
from roost.head import queries
from roost.head.access import Asker
from roost.head.controls import own_by_default
from roost.head.engine import Engine
from roost.model import limits
from roost.model.errors import RoostError
from roost.model.node import Sharing
from roost.wire import calls

_PATIENCE = 20


async def edit(engine: Engine, asker: Asker, request: calls.EditJobs) -> calls.Edited:
    if request.job:
        asker.check_control(await queries.owner_of(engine, request.job), request.job)
    elif not request.constraint:
        raise RoostError("name the jobs to change, by id or by a constraint")
    editor = engine.scheduler.editor(request.edit, asker.caller, is_operator=asker.is_operator)
    await engine.change_in_turns(editor.steps(request.job, request.constraint, engine.clock.now()))
    result = editor.result
    return await _answer(engine, result)


async def set_attributes(
    engine: Engine, asker: Asker, sharing: Sharing, request: calls.SetAttributes
) -> calls.Edited:
    scheduler, selection = engine.scheduler, own_by_default(asker, request.selection)
    if not request.assignments:
        raise RoostError("there is nothing to change")
    if len(request.assignments) > limits.EDITED_ATTRIBUTES:
        raise RoostError(f"one edit is limited to {limits.EDITED_ATTRIBUTES} attributes")
    make = Editing(request.assignments, {asker.host: sharing})
    editor = Editor(
        scheduler.moves,
        scheduler.attempts,
        make,
        asker.caller,
        is_operator=asker.is_operator,
        token=request.token,
    )
    await engine.change_in_turns(editor.steps_in(selection, engine.clock.now()))
    return replace(await _answer(engine, editor.result), notes=list(make.notes))


async def _answer(engine: Engine, result: Result) -> calls.Edited:
    engine.wake()
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            for jobs in result.resizing:
                while jobs.resizing:
                    await engine.change_in(jobs.submission)
    for jobs in result.resizing:
        if jobs.resizing or jobs.reason.startswith(EDIT_REFUSED):
            late = f"{jobs.node} has not answered; the change is made if it does and agrees"
            result.changed -= 1
            result.refuse(jobs, late if jobs.resizing else jobs.reason.removeprefix(EDIT_REFUSED))
    return calls.Edited(
        result.changed, result.refused, result.reasons, result.warning, result.postponed, result.denied
    )
