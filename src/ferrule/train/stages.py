"""One stage of training by a TRL trainer: from a model and tokens to a folder that loads."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl

from ferrule.errors import ModelError
from ferrule.models.local.loading import cpu_has_bfloat16, quiet
from ferrule.text import Json
from ferrule.train.merging import merged
from ferrule.train.settings import Example, Preference, Progress, Settings
from ferrule.train.sharing import share_beginnings
from ferrule.train.sources import Source

_PREFERENCE_RATE = 1 / 100
"""Half of the pairs prefer no call, which is more than in the data. At a higher rate the model misses calls."""
_MANY_WEIGHTS = 300_000_000
"""Above this, activations are computed again in the backward pass, since they would not fit in memory."""
_KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
"""Each step has new shapes, so on a CPU these would hold gigabytes in vain. They are read at the first pass."""


class _Tokenized:
    """The data come as tokens, and nothing is told to anyone."""

    def _prepare_dataset(self, dataset: Any, *_: Any) -> Any:
        return dataset

    def _send_telemetry(self) -> None: ...

    def create_model_card(self, *_: Any, **__: Any) -> None: ...


class _Supervised(_Tokenized, trl.SFTTrainer): ...  # type: ignore[misc]


class _Preferring(_Tokenized, trl.DPOTrainer): ...  # type: ignore[misc]


class _Reporter(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, stage: str, tell: Callable[[Progress], None]) -> None:
        self._stage, self._tell = stage, tell

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._tell(Progress(self._stage, state.global_step, state.max_steps))

    def on_log(self, args: Any, state: Any, control: Any, logs: Json, **_: Any) -> None:
        if not math.isfinite(logs.get("loss", 0)):
            raise ModelError(f"The loss is {logs['loss']} at step {state.global_step}. Try a lower learning rate.")
        if "loss" in logs and state.is_world_process_zero:
            self._tell(Progress(self._stage, state.global_step, state.max_steps, logs["loss"]))


@dataclasses.dataclass(frozen=True, slots=True)
class Stage:
    source: Source
    out: Path
    checkpoints: Path
    """Training goes on from the latest one here."""
    settings: Settings
    on_progress: Callable[[Progress], None]

    def supervise(self, examples: Sequence[Example]) -> None:
        rows = [{"input_ids": tokens, "labels": [-100] * start + tokens[start:]} for tokens, start in examples]
        self._train("supervised", _Supervised, trl.SFTConfig, rows, {})

    def prefer(self, pairs: Sequence[Preference]) -> None:
        rows = [{f"{name}_ids": tokens for name, tokens in pair._asdict().items()} for pair in pairs]
        options = {
            "num_train_epochs": 1,
            "learning_rate": self.settings.rate * _PREFERENCE_RATE,
            "per_device_train_batch_size": max(self.settings.batch_size // 2, 1),
            # Alone, DPO may make both replies less likely, and the format with them.
            "loss_type": ["sigmoid", "sft"],
        }
        self._train("preference", _Preferring, trl.DPOConfig, rows, options)

    @quiet()
    def _train(self, name: str, kind: Any, config: Any, rows: list[Json], options: Json) -> None:
        rank = self.settings.lora_rank
        for cache in _KERNEL_CACHES:
            os.environ.setdefault(cache, "64")
        transformers.set_seed(self.settings.seed)  # Before the adapters are drawn.
        network = self.source.network()
        arguments = config(
            **self._arguments() | options, activation_checkpointing=network.num_parameters() > _MANY_WEIGHTS
        )
        stored_type, network.name_or_path = network.dtype, None  # Or PEFT would ask the hub at every checkpoint.
        if not (rank and arguments.bf16):  # Small updates would be lost in half precision.
            network.float()
        lora = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")
        trainer = kind(
            network,
            args=arguments,
            train_dataset=datasets.Dataset.from_list(rows),
            processing_class=self.source.tokenizer,
            peft_config=lora if rank else None,
            callbacks=[_Reporter(name, self.on_progress)],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        for each in filter(None, (network, getattr(trainer, "ref_model", None))):
            share_beginnings(each)
        trainer.train(resume_from_checkpoint=self._latest_checkpoint())
        if trainer.is_world_process_zero():
            tuned = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
            self.source.save(merged(tuned, stored_type, self.settings.seed), self.out)
        trainer.accelerator.wait_for_everyone()

    def _arguments(self) -> Json:
        settings = self.settings
        has_gpu = torch.cuda.is_available() and not settings.cpu
        return {
            "output_dir": str(self.checkpoints),
            "num_train_epochs": settings.epochs,
            "max_steps": settings.steps or -1,
            "per_device_train_batch_size": settings.batch_size,
            "learning_rate": settings.rate,
            "warmup_steps": 0.05,
            "seed": settings.seed,
            "use_cpu": not has_gpu,
            "bf16": torch.cuda.is_bf16_supported() if has_gpu else cpu_has_bfloat16(),
            "max_length": None,
            "pad_to_multiple_of": None,
            "save_steps": settings.save_every,
            "save_total_limit": 2,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "disable_tqdm": True,
            "report_to": "none",
            "dataloader_pin_memory": has_gpu,
            "ddp_find_unused_parameters": False,
        }

    def _latest_checkpoint(self) -> str | None:
        """The state is written last, so a checkpoint without it was torn."""
        whole = [state.parent for state in self.checkpoints.glob("checkpoint-*/trainer_state.json")]
        return str(max(whole, key=lambda folder: int(folder.name.rpartition("-")[2]))) if whole else None
