"""`python -m benchmarks.selection accuracy|timing DATA`.

DATA holds the folders bfcl, toole, seal-tools and livemcpbench. In each, a line of tools.jsonl is
{name, description, parameters}, and a line of queries.jsonl is {query, tools}. toole also has queries-two-tool.jsonl,
and examples.jsonl with lines of {name, examples}.
"""

import argparse
from pathlib import Path

from benchmarks.selection import accuracy, timing
from ferrule import FerruleError
from ferrule.select.embedding import default_embedder


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.selection", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=("accuracy", "timing"))
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    if default_embedder() is None:
        parser.error('it needs embeddings. Unset FERRULE_EMBEDDER, and run: pip install ".[search]"')
    try:
        {"accuracy": accuracy, "timing": timing}[options.mode].report(options.data)
    except (OSError, FerruleError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
