import pytest

from ferrule import tool

GOOGLE = """Find a city.

    Not for villages.

    Args:
        name: The city's name, such as
            "Paris: France".
        limit (int): How many.

    Returns:
        Its id.

    Raises:
        KeyError: If there is none.
    """
NUMPY = """Find a city.

    Not for villages.

    Parameters
    ----------
    name : str
        The city's name, such as
        "Paris: France".
    limit : int, optional
        How many.

    Returns
    -------
    int
        Its id.
    """
SPHINX = """Find a city.

    Not for villages.

    :param name: The city's name, such as
        "Paris: France".
    :param int limit: How many.
    :returns: Its id.
    """
ARGS = """Args:
        name: The city's name, such as
            "Paris: France".
        limit: How many.
    """


def described(docstring):
    def find(name: str, limit: int = 1): ...

    find.__doc__ = docstring
    found = tool(find)
    return found.description, [each.get("description") for each in found.parameters["properties"].values()]


@pytest.mark.parametrize(
    ("docstring", "description"),
    [
        (GOOGLE, "Find a city.\n\nNot for villages.\n\nReturns:\n    Its id."),
        (NUMPY, "Find a city.\n\nNot for villages.\n\nReturns\n-------\nint\n    Its id."),
        (SPHINX, "Find a city.\n\nNot for villages.\n\n:returns: Its id."),
        (f"Find a\n    city.\n    {ARGS}", "Find a\ncity."),
        (ARGS, ""),
        (f"\n    {ARGS}", ""),
        (f"Find.\n\n    {ARGS}\n    Never guess an id.\n    ", "Find.\n\nNever guess an id."),
        (f"Find.\n\n    {ARGS}\n    Note:\n        It is slow.\n    ", "Find.\n\nNote:\n    It is slow."),
    ],
)
def test_whole_descriptions_are_kept(docstring, description):
    assert described(docstring) == (description, ["""The city's name, such as "Paris: France".""", "How many."])


def test_a_docstring_in_no_known_style_is_kept_as_it_is():
    assert described("Find.\n\n    Args:\n        just some words\n    ") == (
        "Find.\n\nArgs:\n    just some words",
        [None, None],
    )


@pytest.mark.parametrize(
    ("docstring", "rest"),
    [
        ("Parameters\n---\nname : str\n    First.\nlimit\n    Second.\n\nNot on Sundays.", "Not on Sundays."),
        ("Parameters\n---\nname\n    First.\n\nOther Parameters\n---\nlimit : Second.", ""),
        ("Parameters\n---\nname\n    First.\nlimit\n    Second.\n\nRaises\n---\nKeyError\n    If.\n\nSlow.", "Slow."),
        (
            "Args:\n    name: First.\n    limit: Second.\n\n    IMPORTANT: not in production.",
            "IMPORTANT: not in production.",
        ),
        ("Args:\n    name: First.\n    old: Gone.\n    limit: Second.", "old: Gone."),
        ("Args:\n    name: First.\n\nKeyword Args:\n    limit: Second.", ""),
        ("Args:\n    name: First.\nKeyword Arguments:\n    limit: Second.", ""),
        ("Args:\n    - name: First.\n    - `limit` (int): Second.", ""),
        ("Args:\n    name - First.\n    limit - Second.", ""),
        ("Args:\nname: First.\nlimit: Second.\nReturns:\n    name: Its own.", "Returns:\n    name: Its own."),
        (":param name: First.\n:keyword limit: Second.\n:param old: Gone.", ":param old: Gone."),
    ],
)
def test_text_that_describes_no_parameter_stays_in_the_description(docstring, rest):
    assert described(f"Find.\n\n{docstring}") == (f"Find.\n\n{rest}".strip(), ["First.", "Second."])
