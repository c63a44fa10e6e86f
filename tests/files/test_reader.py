import os
import threading
from zoneinfo import ZoneInfo

import pytest

from pondcast.domain.errors import InvalidInputError
from pondcast.files.reader import read_file
from testkit.files import INDIA
from tests.files.samples import EXPECTED_ROWS, PLAIN_CSV


def test_read_file_uses_file_stem_as_pond_and_warns_of_skipped_values(tmp_path):
    (path := tmp_path / "east.csv").write_text("time,do,wind\n1741912200,3.5,2\n1741912260,err,3\n")
    warnings = []
    readings = list(read_file(path, ZoneInfo(INDIA), warn=warnings.append))
    assert [(r.pond, r.values) for r in readings[:2]] == [("east", {"do": 3.5}), (None, {"wind_speed": 2})]
    assert warnings == [
        "east.csv: skipped values of 'do' that are not numbers: 1, the first on line 3: 'err'"
    ]


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="there is no file"):
        list(read_file(tmp_path / "west.csv", ZoneInfo(INDIA)))


def test_pipe_is_readable(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[PLAIN_CSV], daemon=True).start()
    assert [reading.values for reading in read_file(pipe, ZoneInfo(INDIA))] == [
        row[3] for row in EXPECTED_ROWS
    ]
