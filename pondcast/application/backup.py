"""Backups. Each is one SQLite file in the store's own schema, so it restores into either kind of store."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from pondcast.domain.errors import ConflictError, InvalidInputError
from pondcast.domain.farms import Farm
from pondcast.migrations import open_store
from pondcast.store.backup import (
    FarmCopier,
    copy_identity,
    copy_sqlite_file,
    is_intact_store,
    list_newer_readings,
)
from pondcast.store.bulk import ORPHAN_LOCK, WritePacer, begin_bulk_write, delete_farm_rows, delete_orphans
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import SQLITE_FILE, Connection, Database
from pondcast.store.repositories.farms import FARMS, PROBES
from pondcast.store.repositories.logins import GATEWAYS, get_gateway_names
from pondcast.store.repositories.readings_read import count_readings
from pondcast.store.repositories.readings_write import ReadingBatch, upsert_readings

type ProgressCallback = Callable[[int], None]
_SCRATCH_PREFIX = ".restore-"
_LOCK_POLL_SECONDS = 0.2


def create_backup(
    database: Database, path: Path, farm_name: str | None, on_progress: ProgressCallback
) -> tuple[list[Farm], int]:
    """Write a consistent snapshot to `path`, atomically. Returns its farms and its number of readings."""
    if path.exists():
        raise ConflictError(f"{path} exists, and a backup never overwrites a file")
    with TemporaryDirectory(prefix=".pondcast-", dir=path.parent) as directory:
        temporary_path = Path(directory, SQLITE_FILE)
        if is_file_copy := database.is_sqlite and farm_name is None:
            copy_sqlite_file(database, temporary_path)
        with closing(open_store(Path(directory))) as backup, backup.begin() as target:
            if not is_file_copy:
                with database.begin_snapshot() as source:
                    copy_identity(source, target)
                    copier = FarmCopier(source, target, {f.id for f in _select_farms(source, farm_name)})
                    copier.copy_remaining_rows(target)
                    copier.copy_bulk_rows(lambda: nullcontext(target), on_progress)
            farms, reading_count = _select_farms(target, None), count_readings(target)
        temporary_path.chmod(0o600)
        temporary_path.replace(path)
    return farms, reading_count


def restore_backup(
    database: Database, path: Path, farm_name: str | None, replace: bool, on_progress: ProgressCallback
) -> tuple[list[Farm], int]:
    """Add the backup's farms to the store, all at once. Returns them and their number of readings."""
    with (
        _lock_restore(database),
        _open_backup(path, database.data) as backup,
        backup.begin_snapshot() as source,
    ):
        farms = _select_farms(source, farm_name)
        with database.begin() as target:
            # Checked again at the end. This check fails before the long copy.
            last_times = {
                probe.id: probe.last_time
                for farm in _find_replaced_farms(source, target, farms, replace)
                for probe in PROBES.list_rows(target, farm_id=farm.id)
            }
            copier = FarmCopier(source, target, {farm.id for farm in farms})
        with ExitStack() as stack:
            # SQLite has one writer at a time, so it gets short transactions. PostgreSQL needs only one.
            if database.is_sqlite:
                reading_count = copier.copy_bulk_rows(WritePacer(database).begin_batch, on_progress)
            target = stack.enter_context(begin_bulk_write(database))
            if not database.is_sqlite:
                reading_count = copier.copy_bulk_rows(lambda: nullcontext(target), on_progress)
            if farm_name is None:
                copy_identity(source, target)
            _activate_farms(copier, target, _find_replaced_farms(source, target, farms, replace), last_times)
            farm_ids = [farm.id for farm in FARMS.list_rows(target, name={farm.name for farm in farms})]
            for topic in Topic:
                publish_change(target, topic, farm_ids)
    return farms, reading_count


@contextmanager
def _lock_restore(database: Database) -> Iterator[None]:
    """Keeps the staged rows from being deleted as orphans. Afterwards, deletes whichever rows are orphans."""
    lock = database.create_lock(ORPHAN_LOCK)
    try:
        while not lock.try_acquire():
            time.sleep(_LOCK_POLL_SECONDS)
        for directory in database.data.glob(f"{_SCRATCH_PREFIX}*"):  # of a restore that was killed
            shutil.rmtree(directory, ignore_errors=True)
        yield
    finally:
        lock.release()
        delete_orphans(database)


def _find_replaced_farms(
    source: Connection, target: Connection, farms: list[Farm], replace: bool
) -> list[Farm]:
    """Raises ConflictError if a name in the backup is in use."""
    existing = FARMS.list_rows(target, name={farm.name for farm in farms})
    if existing and not replace:
        raise ConflictError(
            f"farm {existing[0].name} already exists; --replace overwrites it, with any newer data"
        )
    names = {gateway.name for gateway in GATEWAYS.list_rows(source, farm_id={farm.id for farm in farms})}
    for gateway in GATEWAYS.list_rows(target, name=names):
        if gateway.farm_id not in {farm.id for farm in existing}:
            raise ConflictError(f"another farm in the store already has a gateway {gateway.name}")
    return existing


def _activate_farms(
    copier: FarmCopier, target: Connection, replaced_farms: list[Farm], last_times: dict[int, int]
) -> None:
    """Replaces the farms, and keeps the live readings that they acknowledged during the restore."""
    arrivals = []
    for farm in replaced_farms:
        gateway_names = get_gateway_names(target, farm.id)
        arrivals.append((farm.name, gateway_names, list_newer_readings(target, farm.id, last_times)))
        delete_farm_rows(target, farm.id)
    copier.copy_remaining_rows(target)
    for name, old_gateway_names, readings in arrivals:
        farm_id = FARMS.get_by_name(target, name).id
        ids_by_name = {name: id for id, name in get_gateway_names(target, farm_id).items()}
        new_ids: dict[int | None, int | None] = {
            id: ids_by_name.get(name) for id, name in old_gateway_names.items()
        }
        if readings:
            upsert_readings(
                target, [ReadingBatch(farm_id, new_ids.get(id), [reading]) for id, reading in readings]
            )


def _select_farms(connection: Connection, name: str | None) -> list[Farm]:
    if not (farms := [FARMS.get_by_name(connection, name)] if name else FARMS.list_rows(connection)):
        raise InvalidInputError("there is no farm to copy; check --data and --database")
    return farms


@contextmanager
def _open_backup(path: Path, scratch_directory: Path) -> Iterator[Database]:
    """Opens a copy, since migrating an older backup must not modify the file."""
    scratch_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=scratch_directory) as directory:
        shutil.copyfile(path, Path(directory, SQLITE_FILE))
        if not is_intact_store(Path(directory)):
            raise InvalidInputError(f"{path} is not a pondcast backup, or it is damaged")
        with closing(open_store(Path(directory))) as backup:
            yield backup
