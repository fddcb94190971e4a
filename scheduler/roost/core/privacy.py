"""Records as other users get them. A reason can name the owner's files, and an edit or an expression anything."""

from msgspec.structs import replace

from roost.model.grid import GridOrigin
from roost.model.job import Jobs, JobView
from roost.model.spec import Chunk


def bare(jobs: Jobs) -> Jobs:
    if jobs.grant and (jobs.grant.requirements or jobs.portions):
        portions = tuple([replace(one, grant=_size(one.grant)) for one in jobs.portions])
        jobs = replace(jobs, grant=_size(jobs.grant), portions=portions)
    if jobs.reason or jobs.edit or jobs.resizing or jobs.verdict or jobs.doubted:
        return replace(jobs, reason="", edit=None, resizing=None, verdict=None, doubted=None)
    return jobs


def sizes(chunks: tuple[Chunk, ...]) -> tuple[Chunk, ...]:
    return tuple(map(_size, chunks))


def public(view: JobView) -> JobView:
    grid = view.grid and GridOrigin("", vo=view.grid.vo, ce=view.grid.ce)
    return replace(
        view, jobs=bare(view.jobs), request=_size(view.request), chunks=sizes(view.chunks), grid=grid
    )


def _size(chunk: Chunk) -> Chunk:
    return replace(chunk, requirements="") if chunk.requirements else chunk
