"""The head's samples, and charts of them."""

import asyncio
from types import SimpleNamespace

import pytest
from tests.support.site import Site, machine

from roost.head import recorder
from roost.head.clock import Clock
from roost.model.trends import Step, Trend
from roost.portal.charts import Chart, Series
from roost.wire.watching import AskTrends


def chart(*columns, **options):
    steps = [None if value is None else Step(1, {}) for value in columns[0]]
    return Chart("hour", Trend(0, 60, steps), [Series("", list(one)) for one in columns], **options)


def test_bands_are_stacked_and_broken_at_gaps():
    drawn = chart([1, None, 0, 2, None], [1, None, 4, 2, None])
    assert drawn.gaps() == [(25, 25)]
    assert (
        drawn.series[1].path
        == "M0,500 1,500 2,500 2,750 1,750 0,750ZM4,0 5,0 7,0 8,0 8,500 7,500 5,1000 4,1000Z"
    )
    assert [means for _, means in drawn.rows()][:2] == [["2", "2"], ["0", "4"]]


@pytest.mark.parametrize(
    ("highest", "is_percent", "levels"),
    [
        (0, False, "0 1"),
        (0.2, False, "0 1"),
        (7, False, "0 2 4 6 8"),
        (2500, False, "0 500 1,000 1,500 2,000 2,500"),
        (160_000, False, "0 50k 100k 150k 200k"),
        (1.0000000000001, True, "0% 20% 40% 60% 80% 100%"),
    ],
)
def test_the_scale_is_round(highest, is_percent, levels):
    assert [mark.text for mark in chart([highest], is_percent=is_percent).levels()] == levels.split()


def test_the_recorder_outlasts_a_damaged_file(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_SAMPLE_SECONDS", 0.01)
    (tmp_path / "trends.db").write_text("damaged" * 100)
    site = Site(a=machine(4))
    site.submit(6)
    site.starts()
    engine = SimpleNamespace(tenure=SimpleNamespace(home=tmp_path), scheduler=site.scheduler, clock=Clock())

    async def record():
        keeper, asked = recorder.Recorder(engine), AskTrends("hour", ("queues",))
        running = asyncio.create_task(keeper.run())
        await asyncio.sleep(0.05)
        assert "is damaged, delete it" in (await keeper.read(asked)).problem
        (tmp_path / "trends.db").unlink()
        async with asyncio.timeout(30):
            while not (
                steps := [step for one in (await keeper.read(asked)).trends for step in one.steps if step]
            ):
                assert not running.done()
        running.cancel()
        return steps[0]

    step = asyncio.run(record())
    assert (step.mean("", 0), step.mean("", 1)) == (4, 2)
