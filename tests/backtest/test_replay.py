from pondcast.backtest.replay import Replay
from pondcast.domain.times import DAY, HOUR
from pondcast.models.catalog import CATALOG
from testkit.histories import (
    NOW,
    build_farm_history,
    drop_quantities,
    to_comparable,
)

START = NOW - 2 * DAY
FARM = drop_quantities(build_farm_history(days=6, samples=14), "cod_mn")


def test_replay_falls_back_until_preferred_model_is_ready() -> None:
    replay = Replay(build_farm_history(days=3, ponds=1), [CATALOG["elm"], CATALOG["yesterday"]])
    for now in (NOW - 60 * HOUR, NOW - DAY, NOW):
        replay.advance(now)
    assert [forecast.model for forecast in replay.forecasts if forecast.metric == "water_temp"] == [
        "yesterday",
        "elm",
    ]
    assert replay.gap_counts == {"0": 1}


def test_replay_ignores_readings_after_last_origin() -> None:
    replays = [Replay(history, [CATALOG["elm"]]) for history in (FARM, FARM.slice_time(0, START + DAY))]
    for replay in replays:
        for now in range(START, START + DAY + 1, 8 * HOUR):
            replay.advance(now)
    assert len(replays[0].forecasts) == 8
    assert to_comparable(replays[0].forecasts) == to_comparable(replays[1].forecasts)
