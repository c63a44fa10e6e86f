"""Response times, compared with those for a tenth of the history and with the raw SQL query."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import httpx

from benchmarks.scale.farms import QUANTITIES, STORE_NAMES, create_stack, populate_farm
from benchmarks.scale.measurement import Rows, format_comparison, measure_median_seconds, scale_count
from pondcast.domain.times import DAY, HOUR
from pondcast.store.repositories.farms import PONDS, PROBES
from testkit.stack import Stack

POND_COUNT, DAYS = 20, 365


def measure_queries(size: float) -> Rows:
    pond_count = scale_count(POND_COUNT, size, minimum=2)
    for store_name in STORE_NAMES:
        with (
            _serve_farm(store_name, pond_count, DAYS) as (stack, api),
            _serve_farm(store_name, pond_count, DAYS // 10) as (_, baseline_api),
        ):
            paths = {
                "farm overview": "/ponds",
                "a pond's day": f"/ponds/1/readings?from={int(time.time()) - DAY}",
                "its forecast": "/ponds/1/forecast",
                "alert list": "/alerts",
            }
            for label, path in paths.items():
                requests = (partial(_fetch_path, client, path) for client in (api, baseline_api))
                seconds = measure_median_seconds(*requests, repeat_count=60)
                yield format_comparison(f"{store_name}: {label}", *seconds, "with a tenth of the history")
            yield from _compare_with_raw_queries(store_name, stack, api)


def _compare_with_raw_queries(store_name: str, stack: Stack, api: httpx.Client) -> Rows:
    with stack.database.connect() as connection:
        pond = PONDS.get_by_name(connection, "1", farm_id=stack.farm.id)
        (probe,) = PROBES.list_rows(connection, pond_id=pond.id)
    columns = [f'"{name}"' for name in QUANTITIES]
    aggregates = ", ".join(f"{function}({name})" for name in columns for function in ("avg", "min", "max"))
    with closing(stack.database.engine.raw_connection()) as raw_connection:

        def run_query(query: str) -> None:
            assert raw_connection.cursor().execute(query).fetchall()

        def compare_latency(label: str, path: str, query: str, repeat_count: int) -> tuple[str, ...]:
            functions = partial(_fetch_path, api, path), partial(run_query, query)
            seconds = measure_median_seconds(*functions, repeat_count=repeat_count)
            return format_comparison(f"{store_name}: {label}", *seconds, "the raw query")

        for bucket, bucket_seconds in (("1d", DAY), ("1h", HOUR)):
            query = f"""SELECT time / {bucket_seconds}, count(*), {aggregates} FROM readings
                WHERE probe_id = {probe.id} GROUP BY 1 ORDER BY 1"""
            path = f"/ponds/1/readings?bucket={bucket}&limit=10000"
            yield compare_latency(f"a year in buckets of {bucket}", path, query, repeat_count=7)
        query = f"SELECT probe_id, time, {', '.join(columns)} FROM readings ORDER BY 1, 2"
        yield compare_latency(f"export of {stack.count_readings():,} rows", "/export", query, repeat_count=3)


@contextmanager
def _serve_farm(store_name: str, pond_count: int, days: int) -> Iterator[tuple[Stack, httpx.Client]]:
    with create_stack(store_name) as stack:
        populate_farm(stack, pond_count, days)
        api = stack.create_api_client(stack.start_server("api").wait_until_healthy())
        api.headers["Accept-Encoding"] = "identity"  # The raw query's result is not compressed either.
        yield stack, api


def _fetch_path(api: httpx.Client, path: str) -> None:
    api.get(path).raise_for_status()
