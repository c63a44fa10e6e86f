"""The files in tests/inputs/files, each against its .expected.json."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from pondcast.files import tokenizer
from testkit.files import ParsedFile

INPUTS = sorted(
    path for path in (Path(__file__).parents[1] / "inputs/files").iterdir() if path.suffix != ".json"
)


@pytest.mark.parametrize("block_size", [tokenizer.BLOCK_CHARACTERS, 1], ids=["one block", "line by line"])
@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.stem)
def test_input_gives_expected_readings(path, block_size, monkeypatch):
    monkeypatch.setattr(tokenizer, "BLOCK_CHARACTERS", block_size)
    expected = json.loads(path.with_suffix(".expected.json").read_text(encoding="utf-8"))
    options = dict(zip(expected["args"][::2], expected["args"][1::2], strict=True))
    columns = [options["--column"]] if "--column" in options else []
    parsed = ParsedFile(path.read_bytes(), expected["timezone"], pond=options["--pond"], columns=columns)
    pond_values = [
        (reading.pond, name, reading.time, value)
        for reading in parsed.readings
        for name, value in reading.values.items()
        if reading.pond
    ]
    assert sorted(pond_values) == sorted(
        (pond, name, datetime.fromisoformat(time).timestamp(), value)
        for pond, name, time, value in expected["readings"]
    )
    assert parsed.report.unused_oxygen_columns == []
