"""From tokens to a tuned model's folder. The same call after an interruption goes on from the last checkpoint."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import accelerate
import torch

from ferrule.errors import UsageError
from ferrule.files import read_text, write_text
from ferrule.text import Json, digest
from ferrule.train.settings import Example, Preference, Progress, Settings
from ferrule.train.sources import Source
from ferrule.train.stages import Stage

RECORD = "training.json"
_CHECKPOINTS = "checkpoints"


def tune(
    source: Source,
    out: str | os.PathLike[str],
    examples: Sequence[Example],
    pairs: Sequence[Preference] = (),
    *,
    settings: Settings | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Json:
    """Fine-tune on the examples, then on the pairs. It returns what it writes to training.json in the folder."""
    settings, out, tell = settings or Settings(), Path(out).expanduser(), on_progress or (lambda progress: None)
    if not (examples or pairs):
        raise UsageError("There is nothing to train on.")
    processes = accelerate.PartialState(cpu=settings.cpu or not torch.cuda.is_available())
    record = _record(source, examples, pairs, settings) | {"processes": processes.num_processes}
    earlier = _earlier_record(out, record)
    processes.wait_for_everyone()
    if earlier and earlier["finished"]:
        return earlier
    if processes.is_main_process and not earlier:
        _write(out, record)
    work = out / _CHECKPOINTS
    supervised = work / "supervised-model" if pairs else out
    if examples and not (work / "preference").exists():  # That stage makes its folder once this one has ended.
        Stage(source, supervised, work / "supervised", settings, tell).supervise(examples)
    if pairs:
        Stage(Source(str(supervised)) if examples else source, out, work / "preference", settings, tell).prefer(pairs)
    record["finished"] = True
    if processes.is_main_process:
        _write(out, record)
        shutil.rmtree(work)
    return record


def _record(source: Source, examples: Sequence[Example], pairs: Sequence[Preference], settings: Settings) -> Json:
    # How often it saves, and where it runs, may change between one attempt and the next.
    chosen = {name: value for name, value in dataclasses.asdict(settings).items() if name not in ("save_every", "cpu")}
    return {
        "model": source.name,
        "settings": chosen,
        "data": digest(json.dumps([examples, pairs]).encode()),
        "examples": len(examples),
        "pairs": len(pairs),
        "tokens_with_loss": sum(len(tokens) - start for tokens, start in examples),
        "finished": False,
    }


def _earlier_record(out: Path, record: Json) -> Json | None:
    """That of the same training. Nothing else in a folder is ever written over."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return None
    try:
        earlier: Json = json.loads(read_text(out / RECORD))
        changed = [name for name in ("model", "settings", "data") if earlier[name] != record[name]]
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{out} holds other files. Name a new or empty folder.") from None
    if changed:
        raise UsageError(f"{out} holds a training that differs in its {changed[0]}. Name a new folder, or delete it.")
    return earlier


def _write(out: Path, record: Json) -> None:
    write_text(out / RECORD, json.dumps(record, indent=2) + "\n")
