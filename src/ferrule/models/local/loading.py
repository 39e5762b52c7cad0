"""From a repository or a folder to a loaded model, quietly."""

from __future__ import annotations

import contextlib
import logging
import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers
from huggingface_hub.utils import disable_progress_bars

from ferrule.errors import ModelError
from ferrule.models.local.download import progress_class
from ferrule.models.local.engine import Engine
from ferrule.models.local.packing import pack
from ferrule.models.local.worker import Job
from ferrule.models.model import Notice
from ferrule.text import shorten

T = TypeVar("T")

# Older releases silently ignore the option that keeps control tokens out of users' text.
_OLDEST_TRANSFORMERS = (5, 27)
_QUIET = threading.RLock()


def load(source: str, device: str | None, cache_bytes: int, job: Job) -> Engine:
    if tuple(map(int, transformers.__version__.split(".")[:2])) < _OLDEST_TRANSFORMERS:
        raise ModelError('The local model needs a newer transformers. Run: pip install "transformers>=5.27"')
    return from_source(source, lambda name, **options: Engine(*_load(name, device, job, **options), cache_bytes))


def from_source(source: str, read: Callable[..., T]) -> T:
    """What `read`, which is called as `from_pretrained` is, makes of a folder or a repository."""
    folder = Path(source).expanduser()
    if not folder.is_dir() and (source.startswith((".", "~")) or folder.is_absolute() or folder.exists()):
        raise ModelError(f"Cannot load {source}: there is no such folder. Name the folder that holds config.json.")
    try:
        with quiet():
            if folder.is_dir():
                return read(str(folder), trust_remote_code=False, local_files_only=True)
            # What is already here needs no network, and does not change under the user.
            with contextlib.suppress(OSError, ValueError):
                return read(source, trust_remote_code=False, local_files_only=True)
            return read(source, trust_remote_code=False, local_files_only=False)
    except Exception as error:
        raise ModelError(f"Cannot load {source}: {explain(error, is_folder=folder.is_dir())}") from error


def _load(source: str, device: str | None, job: Job, **options: Any) -> tuple[Any, Any]:
    place, progress = torch.device(device or best_device()), {}
    if not options["local_files_only"]:
        job.emit(Notice(f"Downloading {source} from huggingface.co"))
        progress["tqdm_class"] = progress_class(source, job)
    config = transformers.AutoConfig.from_pretrained(source, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template")
    job.check()
    network = whole_network(source, config=config, **options, **progress)
    job.check()
    network.to(place)
    suit_to_cpu(network, job.check)
    with torch.inference_mode():  # A first pass, so that its warnings and failures come now.
        network(input_ids=torch.tensor([[0]], device=place))
    return network, tokenizer


def whole_network(source: str, **options: Any) -> Any:
    # By default, transformers may fetch kernels from the hub and run them.
    options |= {"dtype": "auto", "output_loading_info": True, "use_kernels": False}
    network, report = transformers.AutoModelForCausalLM.from_pretrained(source, **options)
    if report["missing_keys"]:  # They would be filled with noise.
        raise ValueError(f"{len(report['missing_keys'])} of its weights are missing")
    return network


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def suit_to_cpu(network: Any, check: Callable[[], None]) -> None:
    if network.device.type != "cpu" or platform.machine().lower() not in ("x86_64", "amd64"):
        return
    kind = torch.bfloat16 if cpu_has_bfloat16() else torch.float32
    if kind == torch.float32 and _has_room_for_float32(network):
        network.float()  # Such a CPU reads a prompt several times faster in float32.
    if sys.platform == "linux" and torch.backends.mkldnn.is_available():
        pack(network, kind, check)


def cpu_has_bfloat16() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _has_room_for_float32(network: Any) -> bool:
    if not hasattr(os, "sysconf"):
        return False
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return bool(4 * network.num_parameters() < memory / 2)


def explain(error: Exception, *, is_folder: bool) -> str:
    reason = shorten(str(error).strip().partition("\n")[0] or type(error).__name__, 240).rstrip(". ")
    if "trust_remote_code" in str(error):
        return "it needs code of its own, which Ferrule never runs. Choose a model that transformers supports."
    if isinstance(error, (RuntimeError, AssertionError, MemoryError)):
        return f"{reason}. Check the free memory and device=, or choose a smaller model."
    if is_folder:
        return f"{reason}. The folder must hold a chat model's config, tokenizer and weights."
    if isinstance(error, ValueError):
        return f"{reason}. Choose a chat (instruct) model that transformers supports."
    return f"{reason}. Check the name and the connection, and set HF_TOKEN if the model is private or gated."


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silence the libraries while loading, since they would write over a live display."""
    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    with _QUIET, contextlib.ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"(torch|transformers|huggingface_hub)\b")
        undo.enter_context(disable_progress_bars())
        hooks = transformers.utils.logging
        undo.callback(hooks.set_tqdm_hook, hooks.set_tqdm_hook(_hidden_bar))
        for logger in loggers:
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _hidden_bar(factory: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return factory(*args, **kwargs | {"disable": True})
