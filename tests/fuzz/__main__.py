"""Fuzz a parser with atheris: `python -m tests.fuzz TARGET [--seconds N] [--corpus FOLDER] [libFuzzer's flags]`.

An input is `[kind, value]` in JSON. The value is changed as a tree, with parts of the seeds and the texts in the
parser's source, so that most inputs get past the first check.
"""

import argparse
import functools
import json
import logging
import os
import random
import re
import sys
import time
import traceback
import zlib
from pathlib import Path

import atheris

ODD = [None, True, 0, 1, -1, 1.5, 2**63, 10**400, float("inf"), "", " ", "\0", "\ud800", "~no-one", [], {}, [{}], [[]]]
LONGEST_SECONDS = 2


def places(value):
    """Each member at any depth, as its container and its key."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


class Fuzzer:
    def __init__(self, target, source, seconds):
        self.target, self.seconds, self.count, self.faults = target, seconds, 0, set()
        self.end = time.process_time() + seconds
        sources = [path.read_text() for pattern in target.sources for path in sorted(source.glob(pattern))]
        self.words = sorted({word for text in sources for word in re.findall(r'"([^"\s]{1,40})"', text)})
        self.parts = {}
        for kind, value in target.seeds:
            self.parts.setdefault(kind, []).extend((key, holder[key]) for holder, key in places([value]))

    def mutate(self, data, most_bytes, seed):
        pick = random.Random(seed).choice
        kind, *root = json.loads(data or json.dumps(pick(self.target.seeds)))
        holder, key = pick(list(places(root)))
        old, (name, part), word = holder[key], pick(self.parts[kind]), pick(self.words)
        namesakes = [value for other, value in self.parts[kind] if other == key] or [part]
        new = pick([part, pick(namesakes), pick(ODD), word, [old], {word: old}])
        if not pick(range(8)) and holder is not root:
            del holder[key]
        elif not pick(range(3)):
            holder[key] = new
        elif isinstance(old, dict):
            old.update(pick([{str(name): part}, {word: new if new is part else pick(ODD)}]))
        elif isinstance(old, list):
            old.insert(pick(range(len(old) + 1)), pick([part, pick(old or ODD), pick(ODD)]))
        elif isinstance(old, str):
            raw, at = old.encode(errors="surrogatepass"), pick(range(len(old) + 1))
            garbled = atheris.Mutate(raw, len(raw) + 16).decode(errors="surrogateescape")
            holder[key] = pick([garbled, garbled, old[:at] + pick([word, str(part)]) + old[at:]])
        else:
            holder[key] = pick([*ODD, *namesakes])
        changed = json.dumps([kind, *root]).encode()
        return changed if len(changed) <= most_bytes else data

    def run(self, data):
        chance, began = random.Random(zlib.crc32(data)), time.process_time()
        kind, *root = json.loads(data or json.dumps(self.target.seeds[0]))
        if chance.random() < 0.005:
            enlarge(*chance.choice(list(places(root))), chance)
        try:
            self.target.check(kind, root[0], chance)
            assert time.process_time() - began < LONGEST_SECONDS, "too slow"
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            if (fault := (kind, type(error), where.filename, where.lineno)) not in self.faults:
                self.faults.add(fault)
                print(f"FAULT {data.decode()}\n{traceback.format_exc(-3)[-1200:]}", flush=True)
        self.count += 1
        if began > self.end:  # libFuzzer's own limit goes by the clock.
            print(f"{self.count:,} inputs in {self.seconds} s of CPU, {len(self.faults)} faults", flush=True)
            os._exit(bool(self.faults))


def enlarge(holder, key, chance):
    """Long or deep. It follows from the input's hash, so the corpus stays small and a fault can be repeated."""
    if isinstance(text := holder[key], str):
        at = chance.randrange(len(text) + 1)
        holder[key] = text[:at] + text[at : at + chance.choice([1, 1, 2, 6])] * 20_000 + text[at:]
    else:
        for _ in range(chance.randrange(180, 204)):
            holder[key] = chance.choice([[holder[key]], {"a": holder[key]}])


def confine(home, event, details):
    """Whatever a configuration says, nothing is started or reached, and only the fuzzer's own files are read."""
    assert not event.startswith(("subprocess.", "os.exec", "os.posix_spawn", "os.system", "socket.")), event
    is_by_path = event == "open" and sys._getframe(1).f_globals["__name__"].startswith("pathlib")
    if is_by_path and not Path(details[0]).resolve().is_relative_to(home):
        raise PermissionError(13, "Permission denied")


def main():
    from tests.fuzz.targets import SOURCE, TARGETS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="of CPU")
    parser.add_argument("--corpus", type=Path, default=".fuzz")
    options, flags = parser.parse_known_args()
    target, folder = TARGETS[options.target], options.corpus.resolve() / options.target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(HOME=str(folder), FERRULE_STORE="memory")
    logging.disable()
    for number, seed in enumerate(target.seeds):
        Path(f"corpus/seed-{number}").write_text(json.dumps(seed))
        target.check(*seed, random.Random(0))  # Which also loads all that is loaded on first use.
    fuzzer = Fuzzer(target, SOURCE, options.seconds)
    sys.addaudithook(functools.partial(confine, folder))
    flags = [sys.argv[0], "corpus", "-max_len=8192", "-len_control=0", "-timeout=120", "-cross_over=0", *flags]
    atheris.Setup(flags, fuzzer.run, custom_mutator=fuzzer.mutate)
    atheris.Fuzz()


with atheris.instrument_imports(include=["ferrule"]):
    main()
