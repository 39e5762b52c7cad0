import json
import re

import pytest

from examples.evidence_review import __main__ as review
from examples.evidence_review.pooling import certainty, pool
from examples.evidence_review.reading import Count, Report, Trial, WrongPointer, read
from ferrule.testing import ScriptedModel

# Colditz et al., JAMA 1994: cases and non-cases among the vaccinated, then among the controls.
PUBLISHED = [
    (4, 119, 11, 128), (6, 300, 29, 274), (3, 228, 11, 209), (62, 13536, 248, 12619), (33, 5036, 47, 5761),
    (180, 1361, 372, 1079), (8, 2537, 10, 619), (505, 87886, 499, 87892), (29, 7470, 45, 7232), (17, 1699, 65, 1600),
    (186, 50448, 141, 27197), (5, 2493, 3, 2338), (27, 16886, 29, 17825),
]  # fmt: skip
REPORTS = review.load_reports()


def right_pointers(number):
    a, b, c, d = PUBLISHED[number]

    def holding(*numbers):
        [found] = [s for s in REPORTS[number].sentences if all(re.search(rf"\b{n:,}\b", s) for n in numbers)]
        return found

    return {"vaccinated": holding(a, a + b), "controls": holding(c, c + d)}


def point(sentence):
    return json.dumps({"sentence": sentence})


RIGHT = [point(sentence) for number in range(13) for sentence in right_pointers(number).values()]
INVENTED = point("Tuberculosis developed in 5 of the 123 vaccinated children.")
SORE_ARMS = point("A sore arm was reported by 31 of the 123 vaccinated children.")


def test_the_pooled_result_is_the_published_one(run, tmp_path):
    done = run(review, ScriptedModel(*RIGHT))
    assert done.code == 0
    assert "Log risk ratio -0.7141 (-1.0644 to -0.3638)\nτ² 0.3088, I² 92.12%, Q 152.233" in done.out
    assert re.search("Certainty: low\n.*risk of bias.*\n.*inconsistency.*\nForest", done.out)
    assert (tmp_path / "forest.png").read_bytes().startswith(b"\x89PNG")
    assert run(review, ScriptedModel()).out == done.out  # From the journal, with no model.


@pytest.mark.parametrize("number", range(13))
@pytest.mark.parametrize("group", ["vaccinated", "controls"])
def test_every_other_sentence_of_a_report_is_refused(number, group):
    wrong = set(REPORTS[number].sentences) - {right_pointers(number)[group]}
    assert len(wrong) >= 3
    for sentence in wrong:
        with pytest.raises(WrongPointer):
            read(REPORTS[number], sentence, group)


@pytest.mark.parametrize("quotation", ["TB struck 15 of 1,230 vaccinees.", "4 of 1,23", ""])
def test_a_quotation_must_be_a_whole_sentence_that_is_really_there(quotation):
    report = Report("", True, "TB struck 14 of\n1,230 vaccinees.")
    assert read(report, "TB struck 14 of 1,230 vaccinees.", "vaccinated") == Count(14, 1230)
    with pytest.raises(WrongPointer, match="not a sentence of the report"):
        read(report, quotation, "vaccinated")


@pytest.mark.parametrize(
    ("sentence", "why"),
    [
        ("TB struck 4 of 123 vaccinees, who died.", "final count"),
        ("TB struck 4 of 123 vaccinees and 9 of 99 controls.", "vaccinated alone"),
        ("TB struck 4 vaccinees and spared 119.", "exactly one count"),
        ("TB struck 4 of 123 vaccinees in 1950.", "exactly one count"),
        ("TB struck 3.5 of 100 vaccinees.", "exactly one count"),
        ("TB struck 4% of 123 vaccinees.", "exactly one count"),
        ("TB struck 123 of 4 vaccinees.", "fewer cases"),
        ("TB struck 11 of 139 non-vaccinated children.", "vaccinated alone"),
        ("TB struck 11 of 139 unimmunised children.", "vaccinated alone"),
        ("119 of the 123 vaccinees stayed free of TB.", "final count"),
    ],
)
def test_what_would_take_a_guess_is_refused(sentence, why):
    with pytest.raises(WrongPointer, match=why):
        read(Report("", True, sentence), sentence, "vaccinated")


def test_after_a_refusal_the_model_points_again_among_the_other_sentences(run):
    model = ScriptedModel(SORE_ARMS, INVENTED, *RIGHT)
    done = run(review, model)
    assert done.out.count("refused") == 2 and "-0.7141" in done.out
    offered = [str(spec.parameters) for request in model.requests[:2] for spec in request.tools.specs]
    assert ["sore arm" in schema for schema in offered] == [True, False]


@pytest.mark.parametrize("turns", [[INVENTED] * 3, [SORE_ARMS, "It is 4 of 123.", ""]])
def test_a_report_with_no_right_pointer_is_left_out_and_the_result_says_so(run, turns):
    done = run(review, ScriptedModel(*turns, *RIGHT[1:]))
    assert done.code == 1
    for words in ("left out", "12 of 13 reports", "Certainty: very low", "missing evidence"):
        assert words in done.out


def trials(*tables):
    return [Trial("", True, Count(a, m), Count(c, n)) for a, m, c, n in tables]


def test_trials_that_agree_get_no_negative_variance_and_high_certainty():
    pooled = pool(trials((100, 1000, 200, 1000), (100, 1000, 200, 1000)))
    assert (pooled.tau2, pooled.i2) == (0, 0)
    assert (pooled.effect, pooled.high) == pytest.approx((-0.6931, -0.6931 + 1.96 * (0.013 / 2) ** 0.5), abs=1e-4)
    assert certainty(pooled, unread=0) == ("high", [])


def test_small_trials_are_imprecise_and_a_group_may_have_no_cases():
    pooled = pool(trials((0, 50, 2, 50), (1, 50, 2, 50)))
    assert pooled.effects == pytest.approx([-1.6094, -0.6931], abs=1e-4)
    level, [reason] = certainty(pooled, unread=0)
    assert level == "moderate" and reason.startswith("imprecision")


@pytest.mark.model
def test_the_local_model_points_at_the_counts(run, local_model, monkeypatch):
    monkeypatch.setattr(review, "load_reports", lambda: REPORTS[3:6])
    done = run(review, local_model)
    counts = [(int(cases), int(total)) for cases, total in re.findall(r"(\d+) / (\d+):", done.out)]
    assert counts == [count for a, b, c, d in PUBLISHED[3:6] for count in ((a, a + b), (c, c + d))]
