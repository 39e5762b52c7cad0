"""The scripted model: a stateless server on loopback that acts out the script in each request's prompt.

It replies whole or streamed, as asked, and writes each event by itself. Unless the script has gaps it writes
as fast as it can, so a client that falls behind reads several events at once. It gives the final answer only
if the history holds the right result for every call.

It prints its address, and stops when its standard input closes.
"""

import asyncio
import socket
import sys
from functools import partial
from types import ModuleType

from aiohttp import web

from .script import Script
from .wires import Reply, Request, anthropic, bedrock, gemini, openai_chat, openai_responses

WIRES = [openai_chat, openai_responses, anthropic, gemini, bedrock]


def decide(request: Request) -> Reply:
    script = Script.from_prompt(request.prompt)
    if len(request.tools) < script.tools:
        raise web.HTTPBadRequest(text=f"Offered {len(request.tools)} of the {script.tools} tools.")
    step = len(request.results) // script.width
    if step < script.steps:
        return Reply(script.calls(step), [], script.gap, request.tools)
    for step in range(script.steps):
        for call in script.calls(step):
            if call.result not in (result := request.results.get(call.id, "")):
                raise web.HTTPBadRequest(text=f"Wrong result for {call.id}: {result!r}")
    return Reply([], script.answer, script.gap, request.tools)


async def respond(wire: ModuleType, http: web.Request) -> web.StreamResponse:
    request = wire.read(await http.json())
    reply = decide(request)
    if not request.stream:
        await asyncio.sleep(reply.gap * len(reply.calls))
        return web.json_response(wire.whole(reply))
    response = web.StreamResponse(headers={"Content-Type": wire.STREAM_TYPE})
    await response.prepare(http)
    for event in wire.events(reply):
        if isinstance(event, bytes):
            await response.write(event)
        else:
            await asyncio.sleep(event)
    return response


async def main() -> None:
    app = web.Application()
    app.add_routes(web.post(wire.PATH, partial(respond, wire)) for wire in WIRES)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, backlog=1024).start()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main())
