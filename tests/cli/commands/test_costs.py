"""`gputree train --costs`, and the commands that follow it."""

import pytest

import gputree


def table(rare="bad", common="good"):
    """The rare class is a quarter of the rows with x = 1, and none of the others."""
    rows = [f"{at % 2},{rare if at % 8 == 1 else common}" for at in range(400)]
    return "\n".join(["x,y", *rows, ""])


@pytest.mark.parametrize("algorithm", ["cart", "c45", "forest", "boosting", "incremental"])
def test_the_commands_follow_the_costs(train, predict, cli, write, model, algorithm):
    sizes = {"forest": ["--trees", 5], "boosting": ["--rounds", 20]}.get(algorithm, [])
    report = train(table(), "--costs", "bad=5", "--algorithm", algorithm, *sizes).report
    assert "; mean cost " in report
    assert predict("x\n0\n1\n").report.split() == ["prediction", "good", "bad"]
    score = "mean cost 0.375 (baseline 0.625, always predicting 'good')"
    assert score in cli("evaluate", model, write(table())).report
    assert "bad predicted as good: 5\n  good predicted as bad: 1" in cli("show", model).report


@pytest.mark.parametrize(
    ("labels", "words", "expected"),
    [
        (("bad", "good"), ["bad:good=5", "good:good=-0.5"], [[0, 5], [1, -0.5]]),
        ((">50K", "<=50K"), [">50K=4", "<=50K:>50K=2"], [[0, 2], [4, 0]]),
        (("a:b", "c:d"), ["a:b:c:d=3"], [[0, 3], [1, 0]]),
        ((1, 0), ["1=7"], [[0, 1], [7, 0]]),
        (("true", "false"), ["TRUE:false=7"], [[0, 1], [7, 0]]),
    ],
)
@pytest.mark.parametrize("algorithm", ["id3", "hoeffding"])
def test_labels_are_read_as_the_target_is(train, model, labels, words, expected, algorithm):
    assert train(table(*labels), "--algorithm", algorithm, "--costs", *words).report
    assert gputree.load(model).costs_.tolist() == expected


def test_a_stream_reports_its_cost_and_keeps_the_costs_in_updates(train, cli, write, model):
    late = table("good") + "1,bad\n"
    assert "; mean cost " in train(late, "--algorithm", "hoeffding", "--costs", "bad=9").report
    assert "; mean cost " in cli("update", model, write(table())).report
    assert gputree.load(model).costs_.tolist() == [[0, 9], [1, 0]]


def test_a_class_of_one_row_may_have_a_cost(train, model):
    lone = "".join(f"1,lone{at}\n" for at in range(10))
    assert train(table() + lone, "--costs", *(f"lone{at}=2" for at in range(10))).report
    assert gputree.load(model).costs_.shape == (12, 12)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["bad"], "is not TRUE=COST"),
        (["bad=inf"], "is not TRUE=COST"),
        (["Bad=5"], "names 'Bad', but the classes of 'y' are 'bad', 'good'"),
        (["Bad=5", "--algorithm", "hoeffding"], "names 'Bad', but the classes of 'y' are"),
        (["bad=5", "bad=6"], "twice"),
        (["bad=0", "good=0"], "every prediction cost the same"),
        (["1=5", "--target", "x", "--task", "regression"], "--costs is for classes"),
    ],
)
def test_bad_costs(train, model, options, cause):
    assert cause in train(table(), "--costs", *options).error
    assert not model.exists()
