"""Ferrule under the official anthropic client: python examples/own_loop_anthropic.py MODEL "Note that I need milk." """

import sys
import uuid

from anthropic import Anthropic
from own_loop_tools import ask, list_notes, save_note

from ferrule import Runtime

model, prompt = sys.argv[1:]
runtime = Runtime([list_notes, save_note], approver=ask)
client, run_id = Anthropic(), uuid.uuid4().hex
messages = [{"role": "user", "content": prompt}]

for _ in range(20):
    reply = client.messages.create(model=model, max_tokens=4096, messages=messages, tools=runtime.schemas("anthropic"))
    if not (outcomes := runtime.execute_sync(reply, run_id=run_id)):
        print("".join(block.text for block in reply.content if block.type == "text"))
        break
    messages += [{"role": "assistant", "content": reply.content}, *runtime.messages(outcomes, "anthropic")]
