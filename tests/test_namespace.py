"""What users may import. The API reference is made from these names and their docstrings."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import ferrule

SOURCE = Path(ferrule.__file__).parent
PUBLIC = {
    "ferrule": "Agent Amount Context Decision Destination FerruleError File Free Image Limits Outcome Request Result "
    "Runtime Secret Target Tool ToolError Trusted tool untrusted visible_text",
    "ferrule.agent": "Summarizer",
    "ferrule.errors": "Blocked LeaseLostError ModelError NotFoundError OutputError QueueError RunBusyError RunError "
    "ServerError StoreError TamperedError ToolDefinitionError UndeclaredEffectWarning UnfinishedError UsageError",
    "ferrule.evals": "Case CaseResult Comparison Report Trial case_from_run evaluate load_cases replay",
    "ferrule.evals.bfcl": "BfclCase evaluate load",
    "ferrule.events": "CallFinished CallProgress CallStarted Event Finished Notice PartialOutput Retrying StepStarted "
    "TextDelta ThinkingDelta",
    "ferrule.faithfulness": "Finding check",
    "ferrule.lint": "Finding Report abridge lint",
    "ferrule.mcp": "Server ServerError Servers load_servers",
    "ferrule.models": "Emit FallbackModel HostedModel Message Model ModelRequest Offer Opaque Reply Text ToolCall "
    "ToolChoice ToolLeftOutWarning ToolResult ToolResults ToolSpec Usage UserMessage resolve_model",
    "ferrule.models.local": "LocalModel",
    "ferrule.policy": "Blocked Faithful Guardrail Hosts OneOf Only Provenance Range RateLimit Restrict Rule Suspect "
    "Within",
    "ferrule.records": "AuditEntry CostRow Pruned Verdict audit_trail costs export prune verify",
    "ferrule.runtime": "Undo Unsettled result_reader",
    "ferrule.sandbox": "CPython Monty Sandbox SandboxLimits calculator python_tool",
    "ferrule.select": "Embedder KeywordsOnlyWarning Ranker ToolIndex",
    "ferrule.store": "Event RunFilter RunSummary Store StoreLike open_store",
    "ferrule.temporal": "Client Worker",
    "ferrule.testing": "ScriptedModel call",
    "ferrule.tools": "Toolset",
    "ferrule.train": "ExecutionReward Harvest Settings Split Trajectory demonstrations export load_trajectories "
    "online_prompts split synthesize train verify",
    "ferrule.train.toolformer": "Call Completion Decoding InlineModel Skill Toolformer calculator calendar search",
}
"""Without the `_sync` forms, and without what a module only shares with `ferrule`."""


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names(module):
    found = importlib.import_module(module)
    names = getattr(found, "__all__", None) or dict(inspect.getmembers(found, inspect.isclass))
    own = {name: getattr(found, name) for name in names if found is ferrule or name not in ferrule.__all__}
    coroutines = {name for name, value in own.items() if inspect.iscoroutinefunction(value)}
    assert own.keys() == {*PUBLIC[module].split(), *(f"{name}_sync" for name in coroutines)}
    for name, value in own.items():
        if inspect.isclass(value) or inspect.isfunction(value):  # A dataclass makes one up from its signature.
            assert value.__doc__ and not value.__doc__.startswith(f"{name}("), f"{name} has no docstring."


def test_no_private_name_is_imported():
    paths = [*SOURCE.rglob("*.py"), *(Path(__file__).parents[1] / "examples").rglob("*.py")]
    statements = (re.findall(r"from ferrule\S* import (?:\([^)]*\)|.*)", path.read_text("utf-8")) for path in paths)
    assert [each for found in statements for each in found if re.search(r"[ (]_", each)] == []
