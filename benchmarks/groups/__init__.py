"""The groups of rows that `make bench` measures, in the table's order."""

from benchmarks.groups import (
    array,
    dags,
    growth,
    intake,
    personal,
    queue,
    running,
    scaling,
    single,
    storage,
    throughput,
    transfer,
    workers,
)
from benchmarks.targets.rows import Group

GROUPS = {
    module.__name__.rpartition(".")[2]: Group(module.SYSTEMS, module.measure, module.rows)
    for module in (
        throughput,
        personal,
        single,
        intake,
        array,
        queue,
        running,
        dags,
        transfer,
        workers,
        storage,
        growth,
        scaling,
    )
}
