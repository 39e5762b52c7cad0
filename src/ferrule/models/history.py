"""A conversation as one target is sent it. Each message is encoded once."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence

import jiter

from ferrule.models.codec import Target
from ferrule.models.messages import Message, Reply, ToolResults, UserMessage

GO_ON = "Continue."
ACKNOWLEDGEMENT = "OK."
_ENCODED = operator.attrgetter("encoded")


def encode_messages(messages: Sequence[Message], target: Target, reminder: str) -> list[bytes]:
    """One item for each, which is empty if nothing of it can be sent."""
    try:
        items = [*map(operator.itemgetter(target), map(_ENCODED, messages[:-2]))]
    except KeyError:
        items = []
    for at in range(len(items), len(messages)):
        message = messages[at]
        if (encoded := message.encoded.get(target)) is None:
            if abandoned := _abandoned(message, target):  # It depends on what follows, so it is not kept.
                goes_on = _goes_on(messages[at + 1], target) if at + 1 < len(messages) else not reminder
                encoded = _encode(message if goes_on else abandoned, messages[at - 1], target)
            else:
                encoded = message.encoded[target] = _encode(message, messages[at - 1], target)
        items.append(encoded)
    return items


def as_history(messages: Sequence[Message], items: list[bytes], target: Target, reminder: str) -> list[bytes]:
    """The encoded messages with the turns that the target needs between them. `reminder` is said last, as the user."""
    if reminder:
        messages, items = [*messages, UserMessage(reminder)], [*items, _words(reminder, target, from_user=True)]
    if target.profile.alternates:
        return _take_turns(messages, items, target)
    if messages and type(messages[0]) is Reply and not messages[0].reminder:
        items.insert(0, _words(GO_ON, target, from_user=True))
    return list(filter(None, items))


def strip(messages: Sequence[Message], chosen: Sequence[Message], target: Target) -> bool:
    """From now on, send the chosen messages without their files or reasoning. False if that changes nothing."""
    if not (fresh := [message for message in chosen if (target, "bare") not in message.encoded]):
        return False
    for message in fresh:
        message.encoded[target, "bare"] = b""
    for message in messages:
        message.encoded.pop(target, None)
    return True


def is_own(message: Message, target: Target) -> bool:
    return type(message) is Reply and message.provider == target.provider and (target, "bare") not in message.encoded


def _abandoned(message: Message, target: Target) -> Reply | None:
    if type(message) is Reply and message.finish != "stop" and is_own(message, target) and not message.calls:
        return target.codec.abandoned(message)
    return None


def _goes_on(following: Message, target: Target) -> bool:
    return type(following) is Reply and is_own(following, target) and not following.reminder


def _encode(message: Message, previous: Message, target: Target) -> bytes:
    codec, profile = target.codec, target.profile
    if isinstance(message, UserMessage):
        return _words(message.text if message.text.strip() else "(no text)", target, from_user=True)
    if isinstance(message, ToolResults):
        if (target, "bare") in message.encoded:
            message = ToolResults([dataclasses.replace(result, files=()) for result in message.results])
        items = codec.items(message, profile, is_own=is_own(previous, target))
    else:
        items = codec.items(message, profile, is_own=is_own(message, target))
        if items and message.reminder:
            items.insert(0, codec.words(message.reminder, from_user=True))
    return jiter.to_json(items)[1:-1]


def _words(text: str, target: Target, *, from_user: bool) -> bytes:
    return jiter.to_json(target.codec.words(text, from_user=from_user))


def _take_turns(messages: Sequence[Message], items: list[bytes], target: Target) -> list[bytes]:
    """Fill in missing turns. Merging messages instead would change what has been sent already."""
    turns = []
    after_user = False
    for message, item in zip(messages, items, strict=True):
        if not item:
            continue
        starts_as_user = type(message) is not Reply or message.reminder != ""
        if starts_as_user is after_user:
            turns.append(_words(ACKNOWLEDGEMENT if after_user else GO_ON, target, from_user=not after_user))
        turns.append(item)
        after_user = type(message) is not Reply
    return turns
