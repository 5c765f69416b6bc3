import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgebeam.errors import InvalidInput, Unavailable
from ridgebeam.settings import Settings
from ridgebeam.store.files import Bucket
from ridgebeam.store.maintenance import find_damage
from ridgebeam.store.store import Store
from tests.backends import trained
from tests.servers import free_port


def test_a_file_of_several_pieces_comes_back_whole(store):
    content = random.Random(0).randbytes(2 * Bucket.PIECE + 5)
    store.files.keep("inputs/large", content)
    with store.files.local("inputs/large") as path, store.files.open("inputs/large") as file:
        assert path.read_bytes() == file.read() == content


def test_a_missing_file_is_missing_to_every_reader(store):
    assert (store.files.exists("inputs/none"), store.files.open("inputs/none")) == (False, None)
    store.files.delete("inputs/none")
    store.files.delete()
    with pytest.raises(Unavailable), store.files.local("inputs/none"):
        pass


def test_the_sweep_takes_only_files_that_no_process_holds(store):
    with store.spool() as file:
        file.write(b"in use")
        file.flush()
        (store.files.root / "spool" / "abandoned").write_bytes(b"rows")
        store.files.sweep()
        assert [str(path) for path in store.files.root.glob("spool/*")] == [file.name]


def test_a_bucket_lists_and_deletes_past_one_page(cluster, tmp_path):
    bucket, keys = Bucket(tmp_path, cluster["artifact_url"]), {f"inputs/{n}" for n in range(1100)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: bucket.keep(key, b"rows"), [*keys, "inputs-old/1"]))
    assert sorted(bucket.keys("inputs")) == sorted(keys)
    bucket.delete(*keys - {"inputs/7"})
    assert bucket.keys("inputs") == ["inputs/7"]


@pytest.mark.parametrize("fault", ["NoSuchBucket", "403 Forbidden", "error sending request"])
def test_a_bucket_out_of_reach_is_not_taken_for_damage(cluster, tmp_path, monkeypatch, fault):
    with Store(Settings(store=tmp_path, **cluster)) as store:
        store.add("houses", trained())
        store.ping()
    if fault == "NoSuchBucket":
        cluster["artifact_url"] = "s3://misspelt"
    elif fault == "403 Forbidden":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    else:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with Store(Settings(store=tmp_path, **cluster)) as store:
        for use in store.ping, lambda: store.model("houses"), lambda: list(find_damage(store)):
            with pytest.raises(Unavailable, match=f"could not use its bucket: .*{fault}") as error:
                use()
            assert "127.0.0.1" not in error.value.detail


def test_a_mistyped_endpoint_or_bucket_is_named_at_start(cluster, tmp_path, monkeypatch):
    with pytest.raises(InvalidInput, match="ARTIFACT_URL"):
        Bucket(tmp_path, "s3://my models")
    bare = f"127.0.0.1:{free_port()}"
    for name, value in {"ENDPOINT_URL": bare, "ENDPOINT_URL_S3": bare, "ACCESS_KEY_ID": "test\n"}.items():
        with monkeypatch.context() as patch, pytest.raises(InvalidInput, match=f"AWS_{name} "):
            patch.setenv(f"AWS_{name}", value)
            Bucket(tmp_path, cluster["artifact_url"])


def test_the_clients_own_variables_hold_for_a_plain_http_endpoint(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_PROXY_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(Unavailable, match="error sending request"):
        Bucket(tmp_path, cluster["artifact_url"]).exists("ping")
