from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferrule import Agent, tool
from ferrule.errors import ToolDefinitionError, UsageError
from ferrule.select import ToolIndex
from ferrule.testing import ScriptedModel
from tests.helpers import Listed
from tests.select.toolbox import TOOLS, Synonyms, described, names

each_kind = pytest.mark.parametrize("embedder", [None, Synonyms()], ids=["keywords", "embeddings"])


@each_kind
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Could you please tell me the forecasts?", "get_weather"),
        ("email", "sendEmail"),
        ("business cabin", "book_flight"),
        ("euros", "convert"),
    ],
)
def test_names_descriptions_and_parameters_are_searched(embedder, query, expected):
    assert ToolIndex(TOOLS, embedder=embedder).search(query)[0].name == expected


@each_kind
def test_a_summary_and_examples_are_searched(embedder):
    tools = [*TOOLS, described("a", summary="Waters the plants."), described("b", examples=["feed my cat"])]
    index = ToolIndex(tools, embedder=embedder)
    assert names(index.search("plants", 1) + index.search("cat", 1)) == ["a", "b"]


def test_it_takes_what_a_runtime_takes():
    def brew(kind: str) -> str:
        """Make coffee."""

    index = ToolIndex(iter([brew, TOOLS[0], Listed(*TOOLS[1:]), described("old_weather", deprecated="get_weather")]))
    assert sorted(names(index.tools)) == sorted(["brew", *names(TOOLS)])
    assert names(ToolIndex([Agent(ScriptedModel(), name="clerk")]).tools) == ["clerk"]
    assert index.search("coffee")[0].function is brew and index.search("weather")[0] is TOOLS[0]


@each_kind
@pytest.mark.parametrize("joint", [". Also,", " and", ", then"])
def test_a_clause_with_many_fits_does_not_crowd_out_another(embedder, joint):
    reports = [described(f"report{number}", "Quarterly sales revenue report by region.") for number in range(20)]
    found = ToolIndex([*reports, *TOOLS], embedder=embedder).search(
        f"Make the quarterly sales revenue report by region{joint} check tomorrow's forecast."
    )
    assert "get_weather" in names(found) and set(found) & set(reports)


@each_kind
def test_a_tool_that_is_named_comes_first(embedder):
    index = ToolIndex([*TOOLS, described("fx.v2"), described("help")], embedder=embedder)
    assert names(index.search("Use fx.v2, for the current weather and forecast.", 2)) == ["fx.v2", "get_weather"]
    assert names(index.search("help", 1) + index.search("help with the weather", 1)) == ["help", "get_weather"]


@each_kind
def test_among_is_never_passed(embedder):
    index = ToolIndex(TOOLS, embedder=embedder)
    found = index.rank("get_weather, or the price", 5, among={"convert", "stock_price", "unknown"})
    assert [each.name for each, _ in found] == ["stock_price", "convert"]
    assert index.rank("weather", 5, among=[]) == []


@each_kind
def test_edges(embedder):
    index = ToolIndex(TOOLS, embedder=embedder)
    assert ToolIndex([], embedder=embedder).search("weather") == [] == index.search("weather", 0)
    assert ToolIndex(TOOLS[:1], embedder=embedder).search("weather") == TOOLS[:1]
    assert sorted(names(index.search("weather", 99))) == sorted(names(TOOLS))
    assert index.rank(" \n", 2) == [(TOOLS[0], 0), (TOOLS[1], 0)]
    assert names(ToolIndex([described("_"), described("the")], embedder=embedder).search("the")) == ["the", "_"]


def test_without_a_shared_word_the_score_is_zero():
    assert [bool(score) for _, score in ToolIndex(TOOLS).rank("weather", 3)] == [True, False, False]


@each_kind
def test_equal_tools_keep_their_order(embedder):
    twins = [described("sync" + "_" * count, "Copy files.") for count in range(1, 50)]
    assert ToolIndex([*TOOLS, *twins], embedder=embedder).search("copy files", 20) == twins[:20]


@pytest.mark.parametrize(
    ("description", "query"),
    [
        ("查询城市的天气预报", "明天北京天气怎么样"),
        ("ファイルを削除します", "これを削除して"),
        ("Узнать курс валюты", "какой курс?"),
        ("Réserver un hôtel", "hotel"),
        ("मौसम की जानकारी", "आज का मौसम"),
        ("ตรวจสอบสภาพอากาศ", "อากาศวันนี้"),
    ],
)
def test_other_languages(description, query):
    assert names(ToolIndex([*TOOLS, described("x", description)]).search(query, 1)) == ["x"]


def test_a_long_query_is_read_at_both_ends_and_costs_no_more():
    index = ToolIndex(TOOLS, embedder=(embedder := Synonyms()))
    embedder.seen.clear()
    pasted = "".join(f"Log line {number} was fine. " for number in range(100_000))
    assert set(names(index.search(f"Book a flight. {pasted} Then the weather forecast.", 2))) == {
        "book_flight",
        "get_weather",
    }
    assert sum(map(len, embedder.seen)) < 5000


@each_kind
@given(query=st.text(st.characters() | st.sampled_from(" .?\n\ud800")), k=st.integers(0, 7))
def test_any_query_gives_a_prefix_of_one_ranking(embedder, query, k):
    index = ToolIndex(TOOLS, embedder=embedder)
    whole = index.rank(query, 99)
    scores = [score for _, score in whole]
    assert index.rank(query, k) == whole[:k] and len(whole) == len(TOOLS)
    assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] <= scores[0] <= 1


def test_threads_share_an_index():
    index, queries = ToolIndex(TOOLS, embedder=Synonyms()), [f"{each.description} Thanks." for each in TOOLS] * 20
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(index.rank, queries)) == list(map(index.rank, queries))


def test_an_embedder_finds_what_keywords_cannot():
    assert names(ToolIndex(TOOLS, embedder=Synonyms(equity="price")).search("equity", 1)) == ["stock_price"]


def test_a_ranker_orders_the_allowed_shortlist():
    def shortest(query, tools):
        given.append((query, names(tools)))
        return [-len(each.name) for each in tools]

    given = []
    assert ToolIndex(TOOLS, ranker=shortest, shortlist=None).rank("weather", 1) == [(TOOLS[4], -7)]
    found = ToolIndex(TOOLS, ranker=shortest, shortlist=2).rank("weather", 1, among=names(TOOLS[:4]))
    assert found == [(TOOLS[1], -9)] and given[-1] == ("weather", ["get_weather", "sendEmail"])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ToolIndex(TOOLS[0]), "list of tools"),
        (lambda: ToolIndex(TOOLS, embedder="model-name"), "function of texts"),
        (lambda: ToolIndex(TOOLS, embedder=lambda texts: [[1.0]]), "one row a text"),
        (lambda: ToolIndex(TOOLS, embedder=lambda texts: [[1.0] * len(text) for text in texts]), "one length"),
        (lambda: ToolIndex(TOOLS, embedder=lambda texts: [[float("nan")] for _ in texts]), "NaN"),
        (lambda: ToolIndex(TOOLS, ranker=lambda query, tools: [1]).search("a"), "each of its 5 tools"),
        (lambda: ToolIndex(TOOLS).search(None), "must be text"),
        (lambda: ToolIndex(TOOLS).search("a", -1), "zero or more"),
        (lambda: ToolIndex(TOOLS).rank("a", among="convert"), "collection of names"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


def test_names_must_differ():
    with pytest.raises(ToolDefinitionError, match="Two tools are named 'convert'"):
        ToolIndex([*TOOLS, tool(TOOLS[0], name="convert")])
