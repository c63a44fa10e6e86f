import os
import stat
from contextlib import closing

import pytest

from pondcast.application.backup import create_backup
from pondcast.application.farms import create_farm
from pondcast.domain.farms import Farm
from pondcast.migrations import open_store


@pytest.fixture
def _permissive_umask():
    previous = os.umask(0)
    yield
    os.umask(previous)


@pytest.mark.parametrize("has_url", [False, True])
@pytest.mark.usefixtures("_permissive_umask")
def test_store_and_backup_are_owner_only_in_an_existing_directory(tmp_path, has_url):
    tmp_path.chmod(0o755)
    url = f"sqlite:///{tmp_path}/farm.db" if has_url else None

    def get_file_modes():
        return [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()]

    with closing(open_store(tmp_path, url)) as store:
        create_farm(store, Farm("delta", 0, 0, "UTC"))
        create_backup(store, tmp_path / "backup", None, lambda _: None)
        assert get_file_modes() == [0o600] * 4
        for path in tmp_path.glob("*.db*"):
            path.chmod(0o644)
        open_store(tmp_path, url).close()
        assert get_file_modes() == [0o600] * 4
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
