"""The totals and fractions of ``graphwalks hitting``."""

import math

import pytest

from tests.cli.helpers import FORK, WEATHER, get_column, run_for_error, run_for_json, run_for_text


def run_hitting(name, *options, input=WEATHER):
    return get_column(run_for_json("hitting", "-", *options, input=input)["states"], name)


def test_rewards():
    reward_options = ["--reward", "sun=4", "--reward", "sun,rain=-1"]
    totals = run_hitting("reward", *reward_options, "--horizon", 2, "--discount", 0.5)
    assert totals == pytest.approx({"sun": 3 + 2 / 2, "rain": -1 + 1 / 2})
    assert run_hitting(
        "reward", *reward_options, "--target", "rain", "--start", "sun"
    ) == pytest.approx({"sun": 12})
    assert "a horizon of 2" in run_for_text(
        "hitting", "-", *reward_options, "--horizon", 2, input=WEATHER
    )


def test_visits_in_continuous_time():
    rates = "from,to,rate\nup,down,1\ndown,up,3\n"
    times = run_hitting(
        "visits", "--continuous", "--visits", "--start=up", "--horizon=0.5", input=rates
    )
    assert times["down"] == pytest.approx(0.125 + math.expm1(-2) / 16)


def test_within_handles_start_in_target_and_avoided_states():
    assert run_hitting("within", "--start=sun", "--target=sun", "--within=5") == {"sun": 1}
    path_edges = "a,b\nb,c\nc,d\n"
    options = ["--undirected", "--target=d", "--avoid=a", "--within=4"]
    probabilities = run_hitting("within", *options, input=path_edges)
    assert probabilities == pytest.approx({"a": 0, "b": 1 / 4 + 1 / 16, "c": 1 / 2 + 1 / 8, "d": 1})


def test_fractions():
    assert run_hitting("probability", "--target=a", "--fractions", input=FORK)["s"] == "1/4"
    table = ",a,b\na,4/7,3/7\nb,0.1,0.9\n"
    assert run_hitting("time", "--target=b", "--fractions", input=table) == {"a": "7/3", "b": "0"}


def test_prism_labels_as_reward_and_target(real_data):
    die = real_data / "chains" / "die.tra"
    result = run_for_json("hitting", die, "--target=done", "--reward=init=3", "--start=init")
    assert get_column(result["states"], "reward") == {0: 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "pass --target"),
        ("--target sun --horizon 3", "pass --within"),
        ("--reward sun", "STATE=AMOUNT"),
        ("--reward snu=1", "did you mean 'sun'"),
        ("--reward sun=nan", "finite number"),
        ("--reward sun=1 --discount 3", "--discount-rate 0.03"),
        ("--reward sun=1 --horizon 2.5", "--horizon must be an integer"),
        ("--reward sun=1 --visits", "--visits does not go with --reward"),
        ("--visits", "need a --start"),
        ("--visits --start sun,rain", "single --start"),
        ("--target sun --start rain --within 2 --fractions", "does not go with --fractions"),
    ],
)
def test_invalid_options_are_reported(options, message):
    assert message in run_for_error("hitting", "-", *options.split(), input=WEATHER)
