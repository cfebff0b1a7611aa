from tests.cli.helpers import run_command, run_for_error, run_for_json

ROADS = "from,to\nNew York,Boston\nBoston,Salem\n"


def test_corpus_has_one_line_per_walk_and_one_token_per_state():
    result = run_command("walk", "-", "--corpus", "--directed", "--walks", 2, input=ROADS)
    lines = ["New_York Boston Salem", "Boston Salem", "Salem"]
    assert sorted(result.stdout.splitlines()) == sorted(lines * 2)


def test_colliding_corpus_tokens_are_rejected():
    assert "New_York" in run_for_error("walk", "-", "--corpus", input=ROADS + "Salem,New_York\n")


def test_strategies():
    ring = "0 1\n1 2\n2 3\n3 4\n4 0\n"
    assert run_for_json("cover", "-", "--non-backtracking", input=ring)["value"] == 4
    rows = run_for_json("walk", "-", "--node2vec", 1e-9, 1, "--steps", 6, "--seed", 1, input=ring)[
        "steps"
    ]
    assert [row["state"] for row in rows[::2]] == [0] * 4
    assert "does not go with" in run_for_error(
        "walk", "-", "--restart", 0.1, "--teleport", 0.1, input=ring
    )
