"""A chain of models, each standing in for those before it."""

from __future__ import annotations

from ferrule.errors import ModelError, UsageError
from ferrule.models import resolve_model
from ferrule.models.faults import PromptBlocked
from ferrule.models.messages import Reply
from ferrule.models.model import (
    Emit,
    Model,
    ModelRequest,
    Offer,
    OutputMode,
    Retrying,
    ToolSpec,
    most_tools_of,
    output_mode_of,
)


class FallbackModel:
    """What a list of models stands for. Each request goes to the first, and after a `ModelError` to the next."""

    def __init__(self, *models: str | Model) -> None:
        if not models:
            raise UsageError("The list of models is empty. Give at least one.")
        self.models = [resolve_model(model) for model in models]
        self.name = self.models[0].name

    def __repr__(self) -> str:
        return f"FallbackModel({', '.join(repr(model.name) for model in self.models)})"

    @property
    def window(self) -> int | None:
        """The smallest, since any of them may be sent the conversation."""
        return min(filter(None, (model.window for model in self.models)), default=None)

    @property
    def most_tools(self) -> int | None:
        return min(filter(None, map(most_tools_of, self.models)), default=None)

    def output_mode(self, output: ToolSpec, tools: Offer) -> OutputMode:
        """The best that all of them can do."""
        modes = {output_mode_of(model, output, tools) for model in self.models}
        return "prompt" if "prompt" in modes else "tool" if "tool" in modes else "native"

    async def reply(self, request: ModelRequest, emit: Emit) -> Reply:
        errors: list[ModelError] = []
        for model in self.models:
            if errors:
                emit(Retrying(f"{errors[-1]} Falling back to {model.name}.", 0))
            try:
                reply = await model.reply(request, emit)
            except PromptBlocked:
                raise
            except ModelError as error:
                errors.append(error)
            else:
                reply.model = reply.model or model.name
                return reply
        raise ModelError(
            f"Every model failed. {' '.join(map(str, errors))}",
            status=errors[-1].status,
            transient=any(error.transient for error in errors),
        ) from errors[-1]
