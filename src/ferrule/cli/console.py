"""`ferrule console`."""

from __future__ import annotations

import gc
import os

import click

from ferrule.bridge import run_sync
from ferrule.cli.options import login_name, store_option
from ferrule.cli.stores import existing
from ferrule.cli.terminal import say
from ferrule.errors import UsageError
from ferrule.listening import is_loopback, listen, new_token
from ferrule.store import open_store

_TOKENS = "FERRULE_CONSOLE_TOKENS"


@click.command()
@click.option(
    "--user",
    "names",
    multiple=True,
    metavar="NAME",
    help="Make a sign-in link for this person, whose decisions are recorded under that name. Give it once for each. "
    "By default, your login name.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8420, show_default=True, help="0 takes any free one.")
@click.option("--url", help="The address that people use, if it is another, as behind a proxy.")
@store_option
def console(names: tuple[str, ...], host: str, port: int, url: str | None) -> None:
    """Open a web page for approvals, runs and tools.

    Links last until the console stops. For tokens that outlast it, set FERRULE_CONSOLE_TOKENS to
    NAME=TOKEN,NAME=TOKEN.
    """
    from ferrule.console.access import Access
    from ferrule.console.app import server_for

    if host in ("", "0.0.0.0", "::") and not url:
        raise click.UsageError("To listen on every address, also give --url: the one that people will use.")
    # A project's own store is made if need be, so that the console can be opened before the first run.
    store = existing() if os.environ.get("FERRULE_STORE") else open_store()
    run_sync(store.version())
    lasting = _lasting_tokens()
    fresh = {name: new_token() for name in names or ([] if lasting else [login_name()]) if name not in lasting}
    listener, own_url = listen(host, port)
    with listener:
        access = Access(lasting | fresh, url or own_url)
        server = server_for(store, access)
        gc.freeze()  # Or a page now and then waits for a collection to go through all that was loaded.
        say(f"The console for {store!r} is at {access.url}. Ctrl-C stops it.", stderr=True)
        if not is_loopback(host) and not access.url.startswith("https:"):
            say(
                ("Others on the network can read plain HTTP, tokens included. Use a tunnel or TLS.", "yellow"),
                stderr=True,
            )
        for name in fresh:
            say(f"Sign in as {name}: ", (access.link(name), "bold"))
        if lasting:
            say(f"The tokens in {_TOKENS} sign in {', '.join(lasting)}.", stderr=True)
        server.run([listener])


def _lasting_tokens() -> dict[str, str]:
    tokens: dict[str, str] = {}
    for place, pair in enumerate(filter(str.strip, os.environ.get(_TOKENS, "").split(",")), 1):
        name, _, token = map(str.strip, pair.partition("="))
        if not (name and token) or name in tokens:  # The entry is not quoted, since it may be a token.
            raise UsageError(f"Entry {place} of {_TOKENS} must be NAME=TOKEN, with a name of its own.")
        tokens[name] = token
    return tokens
