"""Ferrule under the official openai client: python examples/own_loop_openai.py MODEL "Note that I need milk." """

import sys
import uuid

from openai import OpenAI
from own_loop_tools import ask, list_notes, save_note

from ferrule import Runtime

model, prompt = sys.argv[1:]
runtime = Runtime([list_notes, save_note], approver=ask)
client, run_id = OpenAI(), uuid.uuid4().hex
messages = [{"role": "user", "content": prompt}]

for _ in range(20):
    reply = client.chat.completions.create(model=model, messages=messages, tools=runtime.schemas("openai-chat"))
    if not (outcomes := runtime.execute_sync(reply, run_id=run_id)):
        print(reply.choices[0].message.content)
        break
    messages += [reply.choices[0].message, *runtime.messages(outcomes, "openai-chat")]
