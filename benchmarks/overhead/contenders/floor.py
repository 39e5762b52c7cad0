"""The floor: the loop one would write by hand with aiohttp and json. It validates and records nothing."""

import asyncio
import inspect
import json
import os
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from ..script import MODEL
from ..tools import Tool
from . import CHAT, Base

Json = dict[str, Any]
TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Contender(Base):
    def __init__(self, tools: list[Tool], protocol: str) -> None:
        assert protocol == CHAT
        self.tools = {function.__name__: function for function in tools}
        self.request = {"model": MODEL, "tools": [_schema(function) for function in tools]}
        self.url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        self.session = aiohttp.ClientSession(headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"})

    async def run(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        while True:
            async with self._post(messages=messages) as response:
                message = (await response.json())["choices"][0]["message"]
            if not (calls := message.get("tool_calls")):
                return message["content"]
            messages += [message, *await asyncio.gather(*map(self._execute, calls))]

    async def stream(self, prompt: str) -> list[str]:
        messages: list[Json] = [{"role": "user", "content": prompt}]
        while True:
            pieces, calls, running = [], [], []
            async for delta in self._deltas(messages):
                if text := delta.get("content"):
                    pieces.append(text)
                for part in delta.get("tool_calls", ()):
                    if "id" in part:
                        calls.append(part)
                        continue
                    function = calls[part["index"]]["function"]
                    function["arguments"] += part["function"]["arguments"]
                    if function["arguments"].endswith("}"):  # Enough for the script's flat arguments.
                        running.append(asyncio.create_task(self._execute(calls[part["index"]])))
            if not calls:
                return pieces
            messages += [{"role": "assistant", "tool_calls": calls}, *await asyncio.gather(*running)]

    async def close(self) -> None:
        await self.session.close()

    def _post(self, **fields: Any) -> Any:
        return self.session.post(self.url, json=self.request | fields, raise_for_status=True)

    async def _deltas(self, messages: list[Json]) -> AsyncIterator[Json]:
        async with self._post(messages=messages, stream=True) as response:
            async for line in response.content:
                if line.startswith(b"data: {") and (choices := json.loads(line[6:])["choices"]):
                    yield choices[0]["delta"]

    async def _execute(self, call: Json) -> Json:
        function = call["function"]
        content = await self.tools[function["name"]](**json.loads(function["arguments"]))
        return {"role": "tool", "tool_call_id": call["id"], "content": content}


def _schema(function: Tool) -> Json:
    parameters = inspect.signature(function).parameters.values()
    schema = {
        "type": "object",
        "properties": {each.name: {"type": TYPES[each.annotation]} for each in parameters},
        "required": [each.name for each in parameters if each.default is each.empty],
    }
    return {
        "type": "function",
        "function": {
            "name": function.__name__,
            "description": inspect.getdoc(function),
            "parameters": schema,
        },
    }
