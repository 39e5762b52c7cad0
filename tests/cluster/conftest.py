import pytest

from ferrule.store.postgres import PostgresStore
from tests.cli.commands import ferrule


@pytest.fixture
def process(postgres_url):
    """Makes stores on one URL that share nothing, as those of separate processes do."""
    made = []

    def process(url=postgres_url, **options):
        made.append(PostgresStore(url + "".join(f"&{name}={value}" for name, value in options.items())))
        return made[-1]

    yield process
    for store in made:
        store.close()


@pytest.fixture
def shown(postgres):
    """Runs a command, and gives all that it printed, which must not hold the password."""

    def shown(*arguments, **options):
        done = ferrule(*arguments, **options)
        assert postgres.password not in done.stdout + done.stderr
        return done.stdout + done.stderr

    return shown
