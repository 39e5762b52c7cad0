"""Every stage on the 135M model at smoke size, and the trainer's finer points on a tiny network."""

import json
import os
import shutil
import socket
import subprocess
import sys

import datasets
import peft
import pytest
import safetensors.torch
import torch
import transformers
import trl

from ferrule import Agent
from ferrule.errors import ModelError, UsageError
from ferrule.models.local import LocalModel
from ferrule.train import ExecutionReward, Settings, export, online_prompts, stages, synthesize_sync, train
from ferrule.train.training import DEFAULT_MODEL
from tests.cli.commands import as_json
from tests.models.local.test_tiny_network import save
from tests.train.shop import CHAIN, LOOKUP, NO_CALL, SLIP, agent_with, price, verified

pytestmark = [pytest.mark.train, pytest.mark.filterwarnings("default")]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save(tmp_path_factory.mktemp("tiny"), "own", initializer_range=0.02))


@pytest.fixture
def few():
    return verified(LOOKUP, NO_CALL, SLIP, tools=[price])


def weights(folder):
    return torch.cat(
        [each.flatten() for _, each in sorted(safetensors.torch.load_file(folder / "model.safetensors").items())]
    )


def written(path, trajectories):
    path.write_text("".join(each.dump() + "\n" for each in trajectories))
    return str(path)


def test_the_command_teaches_the_real_model_and_its_folder_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "_PREFERENCE_RATE", 1 / 20)  # So that four steps show.
    data, out = written(tmp_path / "data.jsonl", verified(LOOKUP, NO_CALL, tools=[price])), tmp_path / "model"
    losses = {"supervised": [], "preference": []}
    settings = Settings(steps=4, learning_rate=2e-3)
    train(data, out, settings=settings, on_progress=lambda progress: losses[progress.stage].append(progress.loss))
    assert all(len(each) == 5 and each[-1] < each[1] for each in losses.values())
    record = as_json("train", data, "-o", str(out), "--steps", "4", "--learning-rate", "2e-3")
    assert (record["finished"], record["model"], record["pairs"]) == (True, DEFAULT_MODEL, 1)
    assert not (out / "checkpoints").exists()
    assert LocalModel(out).tools_learnt == 1
    # It has learnt its lesson, and can teach it in turn.
    harvest = synthesize_sync(Agent(f"local:{out}", [price]), cases=[{"prompt": NO_CALL.prompts, "calls": []}])
    answer = harvest.kept[0].turns[-1]
    assert answer.says.startswith("A drink") and answer.by == f"model:local:{out}"


def test_the_reward_drives_grpo_on_the_real_model(tmp_path):
    rows = online_prompts(verified(LOOKUP, tools=[price]))[1:]
    assert rows[0]["prompt"].endswith(rows[0]["opening"]) and '"tea' in rows[0]["opening"]
    sizes = {"num_generations": 4, "per_device_train_batch_size": 4, "max_completion_length": 8, "max_steps": 1}
    sizes |= {"temperature": 1.5, "top_k": 20}  # So that some are right and some are not.
    trainer = trl.GRPOTrainer(
        DEFAULT_MODEL,
        reward_funcs=ExecutionReward(agent_with(tools=[price])),
        args=trl.GRPOConfig(str(tmp_path), **sizes, **QUIETLY),
        train_dataset=datasets.Dataset.from_list(rows),
        peft_config=peft.LoraConfig(target_modules=["v_proj"], layers_to_transform=[29]),
    )
    trainer.train()
    assert 0 < trainer.state.log_history[0]["rewards/execution_reward/mean"] < 1
    assert any(each.any() for name, each in trainer.model.named_parameters() if "lora_B" in name)


QUIETLY = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no", "logging_steps": 1}
QUIETLY |= {"activation_checkpointing": False}


@pytest.fixture(autouse=True)
def _no_telemetry(monkeypatch):
    monkeypatch.setattr(trl.trainer.base_trainer._BaseTrainer, "_send_telemetry", lambda self: None)


@pytest.mark.parametrize(
    ("format", "kind", "config"), [("trl", trl.SFTTrainer, trl.SFTConfig), ("trl-pairs", trl.DPOTrainer, trl.DPOConfig)]
)
def test_trl_trains_on_its_exports(tmp_path, tiny, format, kind, config):
    export(verified(CHAIN, SLIP), tmp_path / "rows.jsonl", format)
    rows = datasets.Dataset.from_json(str(tmp_path / "rows.jsonl"), cache_dir=str(tmp_path / "cache"))
    arguments = config(str(tmp_path), max_steps=1, per_device_train_batch_size=1, max_length=None, **QUIETLY)
    trainer = kind(tiny, args=arguments, train_dataset=rows)
    first = trainer.train_dataset[0]
    text = trainer.processing_class.decode(first.get("input_ids") or first["prompt_ids"] + first["chosen_ids"])
    assert '"An item\'s price today."' in text and "null" not in text and '"arguments": {"' in text
    assert trainer.train().training_loss > 0


@pytest.mark.parametrize("rank", [0, 4])
def test_the_shortcuts_change_no_loss(tmp_path, tiny, few, monkeypatch, rank):
    monkeypatch.setattr(stages, "cpu_has_bfloat16", lambda: False)

    def losses(name):
        told = []
        train(few, tmp_path / name, model=tiny, settings=Settings(steps=2, lora_rank=rank), on_progress=told.append)
        return [each.loss for each in told if each.loss is not None]

    shared = losses("shared")
    monkeypatch.setattr(stages, "_MANY_WEIGHTS", 0)
    recomputed = losses("recomputed")
    monkeypatch.setattr(stages, "share_beginnings", lambda network: None)
    assert shared == pytest.approx(losses("plain"), rel=1e-4) == recomputed and len(shared) == 4


@pytest.mark.parametrize("stage", ["supervised", "preference"])
def test_a_resumed_training_ends_as_an_unbroken_one(tmp_path, tiny, few, stage):
    def run(name, tell=None, seed=0):
        settings = Settings(steps=4, batch_size=2, save_every=2, seed=seed)
        train(few, tmp_path / name, model=tiny, settings=settings, on_progress=tell)
        return weights(tmp_path / name)

    def interrupt(progress):
        if progress[:2] == (stage, 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt)
    with pytest.raises(UsageError, match="differs in its settings"):
        run("broken", seed=1)
    told = []
    assert torch.equal(run("broken", told.append), run("whole")) and told[0][:2] == (stage, 2)
    assert stage == "preference" or not torch.equal(run("other", seed=1), weights(tmp_path / "whole"))


@pytest.mark.parametrize("rank", [0, 4])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_small_updates_outlive_half_precision(tmp_path, tiny, few, monkeypatch, rank, dtype):
    monkeypatch.setattr(stages, "cpu_has_bfloat16", lambda: False)
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny).to(dtype)
    updates = []
    for kind in (dtype, torch.float32):
        network.to(kind).save_pretrained(base := shutil.copytree(tiny, tmp_path / str(kind)))
        settings = Settings(steps=2, lora_rank=rank, learning_rate=torch.finfo(dtype).eps / 1000)
        train(few, base / "out", model=str(base), settings=settings, preferences=False)
        assert weights(base / "out").dtype == kind
        updates.append(weights(base / "out").float() - weights(base))
    rounded, exact = updates
    assert float(rounded @ exact / (exact @ exact)) == pytest.approx(1, abs=0.3)


def test_nothing_is_written_over_and_a_diverging_loss_stops(tmp_path, tiny, few):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(UsageError, match="holds other files"):
        train(few, tmp_path, model=tiny)
    with pytest.raises(ModelError, match="lower learning rate"):
        train(few, tmp_path / "out", model=tiny, settings=Settings(steps=9, lora_rank=0, learning_rate=1e30))


def test_a_gpu_is_used_when_there_is_one(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: False)
    on_gpu, on_cpu = (
        stages.Stage(None, tmp_path, tmp_path, Settings(cpu=cpu), print)._arguments() for cpu in (False, True)
    )
    assert (on_gpu["use_cpu"], on_gpu["bf16"], on_cpu["use_cpu"]) == (False, False, True)


def test_two_processes_share_the_work(tmp_path, tiny, few):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", "--main_process_port", port]
    launch += ["--main_process_ip", "127.0.0.1"]
    command = ["-m", "ferrule", "train", written(tmp_path / "data.jsonl", few), "-o", str(tmp_path / "out"), "-m", tiny]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    options = ["--cpu", "--epochs", "1", "--batch-size", "2", "--json"]
    done = subprocess.run(
        [sys.executable, *launch, *command, *options], capture_output=True, text=True, env=environment, timeout=300
    )
    assert done.returncode == 0, done.stderr
    record = json.loads(done.stdout)
    assert record["finished"] and record["processes"] == 2
    assert transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out")
