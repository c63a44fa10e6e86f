"""Reading a file without a store."""

from collections.abc import Callable, Iterator
from datetime import tzinfo
from pathlib import Path

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.readings.reading import Reading
from pondcast.files.contents import open_validated_file
from pondcast.files.options import FileOptions


def read_file(
    path: Path,
    zone: tzinfo,
    pond: str | None = None,
    *,
    options: FileOptions | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> Iterator[Reading]:
    """Yield a file's readings, probe by probe. `pond` is the default for rows that name none."""
    try:
        with open_validated_file(path, zone, options or FileOptions(), pond or path.stem) as contents:
            for warning in contents.report.list_warnings():
                warn(f"{path.name}: {warning}")
            for chunk in contents.iter_chunks():
                yield from chunk.iter_readings()
    except InvalidInputError as error:
        raise InvalidInputError(f"{path.name}: {error}") from None
