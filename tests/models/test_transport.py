import asyncio
import contextvars
import gzip
import os
import ssl
import sys
import threading

import pytest
import trustme

from ferrule import Agent, tool
from ferrule.errors import ModelError, UsageError
from ferrule.models import HostedModel
from tests.loopback import Loopback, Response, chat_call, chat_end, chat_reply


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


async def ask(prompt="Hi.", **settings):
    return (await Agent(HostedModel("openai-chat:m", retries=0, **settings)).run(prompt)).output


async def test_a_connection_is_reused_unless_its_reply_was_abandoned(server):
    server.script(chat_reply("1"), chat_reply("2"), Response([b":" * 2000, b"x"]), chat_reply("3"))
    assert [await ask(), await ask()] == ["1", "2"]
    with pytest.raises(ModelError, match="max_reply_bytes"):
        await ask(max_reply_bytes=1000)
    assert await ask() == "3"
    ports = [request.client_port for request in server.requests]
    assert ports[0] == ports[1] == ports[2] != ports[3]


async def test_a_large_body_and_a_compressed_reply(server):
    server.script(Response(map(gzip.compress, chat_reply("Re", "ad.").chunks), headers={"Content-Encoding": "gzip"}))
    assert await ask("é" * 5_000_000) == "Read."
    assert server.requests[0].body["messages"][0]["content"] == "é" * 5_000_000


@pytest.mark.parametrize("is_compressed", [False, True])
async def test_a_reply_that_fills_the_buffer_is_read_to_its_end(server, is_compressed):
    body = b"".join(chat_reply("x" * 8_000_000).chunks)
    headers = {"Content-Encoding": "gzip"} if is_compressed else {}
    server.script(Response([gzip.compress(body) if is_compressed else body], headers=headers))
    assert len(await ask()) == 8_000_000


async def test_a_read_that_starts_early_has_the_context_of_its_own_run(server):
    tenant, started = contextvars.ContextVar("tenant"), threading.Semaphore(0)

    @tool(effect="read")
    async def whose() -> str:
        started.release()
        return tenant.get()

    for name in ("ana", "bo"):
        tenant.set(name)
        server.script(Response([chat_call(0, "whose", {}), lambda: started.acquire(timeout=5), chat_end()]))
        server.script(chat_reply("Done."))
        assert (await Agent("openai-chat:m", [whose]).run("Whose?")).outcomes[0].value == name
    assert len({request.client_port for request in server.requests}) == 1


async def test_a_header_cannot_add_another(server):
    with pytest.raises(UsageError, match="line break"):
        await ask(headers={"X-Team": "a\r\nX-Admin: yes"})
    assert server.requests == []


async def serve(handle):
    listener = await asyncio.start_server(handle, "127.0.0.1", 0)
    return listener, f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\n", "Old."),
        (b"SSH-2.0\r\n\r\n", "is not HTTP"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "is not HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\n", "closed before the response ended"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n", "malformed"),
        (b"HTTP/1.1 529 Busy\r\nContent-Length: 0\r\n\r\n", "HTTP 529: Busy"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\n", "compressed with br"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\n\r\n", "Old."),
        pytest.param(b"HTTP/1.1 100 Continue\r\n\r\n" * 2**16, "no content", id="endless hints"),
    ],
)
async def test_servers_that_speak_oddly(head, expected):
    async def handle(reader, writer):
        await reader.readuntil(b"}}")
        writer.write(head)
        if b"chunked" in head:
            await asyncio.sleep(0.02)  # So that the broken chunk comes in a packet of its own.
        writer.write(b"".join(chat_reply("Old.").chunks))
        writer.close()

    listener, address = await serve(handle)
    async with listener:
        [said] = await asyncio.gather(ask(base_url=f"http://{address}", timeout=20), return_exceptions=True)
    assert expected in str(said)


@pytest.mark.parametrize("packet", [1, 30, 60, 10_000])
async def test_chunks_may_be_split_anywhere_on_a_connection_that_is_reused(packet):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(it), it) for it in [*chat_reply("HTTP/1.1 is old.").chunks, b""])
    sent = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks

    async def handle(reader, writer):
        listener.close()
        for _ in range(2):
            await reader.readuntil(b"}}")
            for start in range(0, len(sent), packet):
                writer.write(sent[start : start + packet])
                await asyncio.sleep(0)
        writer.close()

    listener, address = await serve(handle)
    assert [await ask(base_url=f"http://{address}") for _ in range(2)] == ["HTTP/1.1 is old."] * 2


async def test_a_connection_whose_server_speaks_unasked_is_not_used_again():
    body, has_answered, is_closed = b"".join(chat_reply("Fresh.").chunks), asyncio.Event(), asyncio.Event()

    async def handle(reader, writer):
        await reader.readuntil(b"}}")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        if not has_answered.is_set():
            await has_answered.wait()
            writer.write(b"HTTP/1.1 408 Timeout\r\n\r\n")
            await reader.read()
            is_closed.set()
        writer.close()

    listener, address = await serve(handle)
    async with listener, asyncio.timeout(10):
        await ask(base_url=f"http://{address}")
        has_answered.set()
        await is_closed.wait()
        assert await ask(base_url=f"http://{address}") == "Fresh."


async def test_plain_http_goes_through_the_proxy_unless_exempt(server, closed_port, monkeypatch):
    server.script(chat_reply("Proxied."))
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//ana:pw@"))
    assert await ask(base_url=closed_port) == "Proxied."
    [request] = server.requests
    assert (request.path, request.headers["proxy-authorization"]) == (
        f"{closed_port}/chat/completions",
        "Basic YW5hOnB3",
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(ModelError, match="cannot connect"):
        await ask(base_url=closed_port)


async def test_tls_is_verified_and_tunnels_through_a_proxy(tmp_path):
    authority, context, tunnels = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    async def pipe(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()

    async def tunnel(reader, writer):
        tunnels.append(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", secure.server_port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)

    listener, proxy = await serve(tunnel)
    with Loopback(context) as secure:
        async with listener:
            secure.script(chat_reply("Safe."))
            with pytest.raises(ModelError, match="TLS failed"):
                await ask(base_url=secure.url)
            # The trusted authorities are read once in a process.
            settings = {
                "SSL_CERT_FILE": str(tmp_path / "ca.pem"),
                "OPENAI_BASE_URL": secure.url,
                "HTTPS_PROXY": f"ana:pw@{proxy}",
            }
            program = "import ferrule; print(ferrule.Agent('openai-chat:m').run_sync('Hi.').output)"
            child = await asyncio.create_subprocess_exec(
                sys.executable, "-c", program, env=os.environ | settings, stdout=-1
            )
            assert (await child.communicate())[0] == b"Safe.\n"
        secure.shutdown()
    assert b"Proxy-Authorization: Basic" in tunnels[0] and "proxy-authorization" not in secure.requests[0].headers
