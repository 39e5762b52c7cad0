"""Tools for the two own-loop examples: a notes folder that the model may read, and write to with approval."""

from pathlib import Path

from ferrule import Request, tool

NOTES = Path("notes")


@tool(effect="read")
def list_notes() -> list[str]:
    """List the titles of all notes."""
    return sorted(path.stem for path in NOTES.glob("*.txt"))


@tool(effect="irreversible", check=lambda title: title.replace(" ", "").isalnum() or "Use only letters and digits.")
def save_note(title: str, text: str) -> str:
    """Save a note, replacing any with the same title."""
    NOTES.mkdir(exist_ok=True)
    (NOTES / f"{title}.txt").write_text(text, encoding="utf-8")
    return f"Saved {title}."


def ask(request: Request) -> bool:
    return input(f"{request.preview!a}\n{request.reason} Approve? [y/N] ").strip() == "y"
