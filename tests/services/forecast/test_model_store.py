from pondcast.services.forecast.model_store import ModelStore


def test_cleanup_deletes_only_the_directories_of_deleted_farms(tmp_path):
    store = ModelStore(tmp_path, "key")
    for farm_id in (1, 2):
        store.save_weights(farm_id, "model", b"weights")
    directory = tmp_path / "models" / "key"
    (directory / "1.bak").mkdir()
    (directory / "3").touch()
    store.delete_other_farms({1})
    assert {path.name for path in directory.iterdir()} == {"1", "1.bak", "3"}
    assert store.load_weights(1) == {"model": b"weights"}
