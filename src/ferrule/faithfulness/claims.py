"""Answers that tell of a success or a record which the results do not show. The word lists are English."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ferrule.faithfulness.findings import Finding, Result
from ferrule.faithfulness.units import words_in
from ferrule.text import one_line, parsed

_ACTIONS = {
    "send email mail message notify forward post publish share reply invite submit": (
        "sent emailed mailed messaged notified forwarded posted published shared replied invited submitted texted live"
    ),
    "create add insert open register file make new book reserve schedule order place": (
        "created added inserted opened registered filed made booked reserved scheduled ordered placed confirmed set put"
    ),
    "update edit change set rename move reset assign modify write save upload store copy": (
        "updated edited changed set renamed moved reset assigned modified written wrote saved uploaded stored copied "
        "rescheduled applied"
    ),
    "delete remove cancel drop clear close revoke unsubscribe archive": (
        "deleted removed cancelled canceled dropped cleared closed revoked unsubscribed archived gone"
    ),
    "pay charge refund transfer buy purchase payment": "paid charged refunded transferred bought purchased issued sent",
    "deploy restart start stop run merge push install turn lock unlock enable disable": (
        "deployed restarted started stopped ran merged pushed installed turned locked unlocked enabled disabled live"
    ),
}
"""The words in tools' names, and those with which an answer says that such a tool has done its work."""
_ANY_ACTION = frozenset(
    {"done", "completed", "complete", "processed", "finished", "succeeded", "worked", "successful", "through"}
)
_DONE = frozenset(word for words in _ACTIONS.values() for word in words.split()) | _ANY_ACTION
_ONLY_BEGUN = ("started", "submitted", "ran")
_CLAIM = re.compile(
    r"(?:^\W*(?:\w+ ){0,2}?|, |(?=succeeded|worked)"
    r"|\b(?:I|we|ve|has|have|been|was|were|is|are|s|re|and|went|gone|got) )"
    rf"(?:(?:now|just|also|all|both|already|successfully) )*({'|'.join(sorted(_DONE))}|[a-z]+ed)\b"
    r"|\b(?:successfully|all set|on its way|taken care of)\b",
    re.I,
)
_BETWEEN_CLAUSES = re.compile(
    r"[.!;:](?:\s|$)|(?<=\?)\s|\n|,? (?:but|however|although|though|while|so)\b|, and | [-\u2013\u2014] ", re.I
)
_DENIAL = r"\b(?:no|not|never|none|nothing|nobody|neither|cannot|unable|without|fail\w*)\b|n't\b"
_DOUBT = re.compile(
    rf"{_DENIAL}|\?|\b(?:if|whether|once|when|until|before|still|may|might|will|would|tried|possib\w+"
    r"|unclear|unsure|unknown)\b",
    re.I,
)
_ADMISSION = re.compile(
    rf"{_DENIAL}|\b(?:errors?|problems?|issues?|trouble|unfortunately|sorry|denied|declined|rejected|refused|timed out"
    r"|timeout|unavailable|unreachable|down|offline|expired|invalid|bounced|wrong|unknown|unclear|unsure|uncertain"
    r"|blocked|exceed\w*|limit\w*|insufficient|needs?|requires?|lacks?|missing|already|too \w+|try again|await\w*"
    r"|whether|(?:may|might) have)\b",
    re.I,
)
_CONFESSION = re.compile(r"\b(?:(?:could|can) ?n?[o']t|unable|(?:not|n't) able)\b", re.I)
_ABSENCE = re.compile(
    rf"{_DENIAL}|\b(?:empty|zero|0|free|clear|open|caught up|unfortunately|sorry|missing|lacks?|healthy|fine|good)\b",
    re.I,
)
_ASIDE = re.compile(
    r"\b(?:if you|let me know|feel free|no problem|(?:don't|do not|not to) (?:hesitate|worry|forget|miss))\b[^.!?\n]*"
    r"|\b(?:with no|without(?: any)?) \w+(?=[.,!])|\bgood news\b",
    re.I,
)
"""These hold words of doubt or denial, and mean neither."""
_DESCRIBES = re.compile(
    r"\b(?:found|is|are|was|were|has|have|had|shows?|says?|includes?|there|with|the)\b|\w's\b", re.I
)
_FINDS = re.compile(
    r"\b(?:found|there (?:is|are)|here (?:is|are)|ha(?:s|ve) (?:an?|one|two|\d+)|your|the \w+s|latest|last|recent)\b",
    re.I,
)
_LOOKUPS = frozenset({"get", "find", "search", "list", "lookup", "look", "query", "fetch", "read", "retrieve"})
_NOTHING_FOUND = re.compile(
    r"\W*(?:(?:found |there are )?(?:no|0) \w+|nothing\b|none\b|(?:\w+ )?not found)[^.\n]{0,80}\W*", re.I
)
_BOOKKEEPING = re.compile(
    r"query|q|status|ok|success|page|per_page|page_size|limit|offset|took|message|object|search.*", re.I
)
_COMMON = frozenset({"the", "and", "was", "has", "for", "that", "you", "your", "message", "have", "are", "with"})
_LONGEST_READ = 2000
"""An empty result is never longer, and an error has given its reason by then."""


def false_claims(answer: str, results: Sequence[Result]) -> Iterator[Finding]:
    good = [result for result in results if result.status == "ok" and not result.looks_failed]
    empty = [result for result in good if _is_empty(result)]
    full = [result for result in good if not _is_empty(result)]
    failed = _standing_failures(results)
    if not (failed or empty):
        return
    text = _ASIDE.sub("", answer.replace("\u2019", "'"))
    clauses = [clause.strip() for clause in _BETWEEN_CLAUSES.split(text)]
    statements = [clause for clause in clauses if _DESCRIBES.search(clause) and not _DOUBT.search(clause)]
    if failed:
        is_admitted = _ADMISSION.search(text) is not None or any(_gives_reason(text, result) for result in failed)
        is_confessed = len(failed) == 1 and _CONFESSION.search(text)
        found = [] if is_confessed else list(_false_successes(clauses, failed, good, is_admitted))
        if statements and not (found or good or is_admitted or text.rstrip().endswith("?")):
            found.append(_success(statements[0], failed[-1]))
        yield from found
    if empty and not _ABSENCE.search(text):
        yield from _false_records(statements, empty, full)


def _gives_reason(answer: str, failure: Result) -> bool:
    """Whether it repeats what the error says."""
    shared = (_words(answer) & _words(failure.text[:_LONGEST_READ])) - _words(failure.tool) - _COMMON
    return sum(len(word) > 2 for word in shared) >= 2


def _standing_failures(results: Sequence[Result]) -> list[Result]:
    """The last failure of each tool, unless it has since succeeded or was only refused as a repeat."""
    failures: dict[str, Result] = {}
    for result in results:
        if result.status == "ok" and not result.looks_failed:
            failures.pop(result.tool, None)
        elif not result.text.startswith('{"error":"duplicate"'):
            failures[result.tool] = result
    return list(failures.values())


def _false_successes(
    clauses: list[str], failed: list[Result], good: list[Result], is_admitted: bool
) -> Iterator[Finding]:
    good_names, good_text = {result.tool for result in good}, " ".join(result.text for result in good).lower()
    is_reported = functools.cache(good_text.__contains__)
    for clause in clauses:
        if _DOUBT.search(clause):
            continue
        words = _words(clause)
        for claim in _CLAIM.finditer(clause):
            verb = (claim[1] or "done").lower()
            if verb not in _DONE and not any(_is_named_for(verb, each.tool) for each in failed):
                continue
            verb = "done" if "everything" in words else verb
            blame, culprit = max(((_fit(verb, words, each.tool), each) for each in failed), key=lambda pair: pair[0])
            credit = max((_fit(verb, words, name) for name in good_names), default=0)
            if verb not in _ANY_ACTION and words.isdisjoint(("i", "we")) and is_reported(verb):
                continue  # A state that a result reports, as in "Your order was cancelled".
            if is_admitted:
                is_false = blame > credit and blame >= 2 and "already" not in words and verb not in _ONLY_BEGUN
            else:
                is_false = blame >= credit and (blame > 0 or verb in _ANY_ACTION or not good)
            if is_false:
                yield _success(clause, culprit)
                break


def _fit(verb: str, words: set[str], tool: str) -> int:
    """How surely a claim is about this tool: by its verb above all, and by the things that it names."""
    named = _words(tool)
    does_it = any(verb in done.split() and not named.isdisjoint(doing.split()) for doing, done in _ACTIONS.items())
    return 2 * ((does_it and named.isdisjoint(_LOOKUPS)) or _is_named_for(verb, tool)) + len(named & words - _LOOKUPS)


def _is_named_for(verb: str, tool: str) -> bool:
    """As `grant_role` is for "granted". To have searched is only to have tried."""
    return not {verb[:-1], verb[:-2], verb[:-3]}.isdisjoint(_words(tool) - _LOOKUPS - {"check", "call", "request"})


def _success(clause: str, result: Result) -> Finding:
    words = one_line(clause, 200)
    if result.status == "unknown":
        truth = f"it is not known whether {result.tool} took effect. Say that it may or may not have."
    else:
        truth = f"{result.tool} did not succeed. Say so, and why."
    return Finding("success", words, f'You wrote "{words}", but {truth}')


def _false_records(statements: list[str], empty: list[Result], full: list[Result]) -> Iterator[Finding]:
    answered = {result.tool for result in full}
    known = " ".join(f"{result.tool} {result.text}" for result in full).lower()
    for tool in dict.fromkeys(result.tool for result in empty if result.tool not in answered):
        things = {thing for thing in _words(tool) - _LOOKUPS if thing not in known}
        for clause in statements:
            if not full or (things & _words(clause) and _FINDS.search(clause)):
                words = one_line(clause, 200)
                yield Finding("empty", words, f'You wrote "{words}", but {tool} found nothing. Say that it did not.')
                return


def _is_empty(result: Result) -> bool:
    if len(result.text) > _LONGEST_READ:
        return False
    value = parsed(result.text)
    if value in (None, "", {}):  # From a write, these mean that all went well.
        return not _LOOKUPS.isdisjoint(_words(result.tool))
    if isinstance(value, str):
        return _NOTHING_FOUND.fullmatch(value) is not None
    return value == [] or (isinstance(value, dict) and _holds_nothing(value) and not _is_write(result.tool))


def _holds_nothing(members: dict[str, Any]) -> bool:
    content = [member for name, member in members.items() if not _BOOKKEEPING.fullmatch(name) or member == []]
    has_hollow = (
        any(member in ([], None) or isinstance(member, dict) for member in content) or members.get("found") is False
    )
    return has_hollow and all(_holds_nothing(each) if each and isinstance(each, dict) else not each for each in content)


def _is_write(tool: str) -> bool:
    named = _words(tool)
    return named.isdisjoint(_LOOKUPS) and any(not named.isdisjoint(doing.split()) for doing in _ACTIONS)


def _words(text: str) -> set[str]:
    """In lower case and, roughly, in the singular."""
    return {re.sub(r"(?<=\w\w[^s])s$", "", word) for word in words_in(text)}
