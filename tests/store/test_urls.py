"""What can be said about a PostgreSQL URL without a server."""

import traceback
from pathlib import Path

import pytest

from ferrule.errors import StoreError
from ferrule.store import open_store


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ana:s3cret@127.0.0.1:1/app?sslmode=require", "postgresql://ana@127.0.0.1:1/app"),
        ("postgres://127.0.0.1/app?password=s3cret&schema=b&lease_seconds=2", "postgresql://127.0.0.1/app?schema=b"),
        ("postgresql://ana:s3?c%40ret@[::1]/app", "postgresql://ana@[::1]/app"),
        (" postgresql://127.0.0.1/app\r\n", "postgresql://127.0.0.1/app"),
        ("postgresql:///app?host=/nowhere", "postgresql://%2Fnowhere/app"),
        ("postgresql://127.0.0.1:1,[::1]:2/app", "postgresql://127.0.0.1:1,[::1]:2/app"),
    ],
)
def test_a_store_is_shown_without_its_password(url, shown):
    assert repr(open_store(url)) == shown
    assert open_store(url) is open_store(url)


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("ana:a@s3cret@127.0.0.1/app", "%40 for @"),
        ("ana:1/s3cret@127.0.0.1/app", "%2F for /"),
        ("ana:s3cret%zz@127.0.0.1/app", "%25 for %"),
        ("ana:s3cret/app", "not valid"),
        ("127.0.0.1/app?password=a&s3cret", "not valid"),
        ("ana:s3cret@127.0.0.1/app?lease=5", "lease_seconds"),
        ("ana:s3cret@127.0.0.1/app?lease_seconds=nan", "lease_seconds= .* 0.5 to 3600"),
        ("ana:s3cret@127.0.0.1/app?connections=1", "connections= .* 2 to 100"),
        ('ana:s3cret@127.0.0.1/app?schema=a"b', "schema= "),
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(rest, said):
    with pytest.raises(StoreError, match=said) as caught:
        open_store(f"postgresql://{rest}")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "meant", ["host=127.0.0.1 password=s3cret", "postgres:/ana:s3cret@127.0.0.1/app", Path("postgresql://:s3cret@/app")]
)
def test_what_was_meant_as_a_database_is_not_taken_for_a_file(meant):
    with pytest.raises(StoreError, match="starts with postgresql://") as caught:
        open_store(meant)
    assert "s3cret" not in str(caught.value)
