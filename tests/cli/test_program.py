"""Behavior common to all commands: help, errors, escaping, signals and clusters."""

import csv
import io
import logging
import math
import os
import re
import signal
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import pytest

import graphwalks as gw
from graphwalks.cli import main
from graphwalks.cli.message_formatter import FlagFormatter
from graphwalks.core.errors import Message, suggest_function, suggest_options
from tests.cli.helpers import (
    CYCLE,
    WEATHER,
    run_command,
    run_for_csv,
    run_for_error,
    run_for_json,
    run_for_text,
)

COMMAND = [sys.executable, "-m", "graphwalks"]
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


@pytest.fixture
def cycle(tmp_path):
    path = tmp_path / "cycle.txt"
    path.write_text(CYCLE)
    return path


@pytest.mark.parametrize("name", main.commands)
def test_help_has_example_and_invalid_file_gives_one_line_error(name, tmp_path):
    assert f"  graphwalks {name} " in run_for_text(name, "--help")
    required_options = {"plot": ["-o", tmp_path / "c.png"], "hitting": ["--target", "a"]}.get(
        name, []
    )
    assert "absent.csv" in run_for_error(name, tmp_path / "absent.csv", *required_options)
    run_for_error(name, tmp_path, *required_options)
    run_for_error(name, "-", *required_options, input=b"")
    run_for_error(name, "-", *required_options, input=bytes(range(256)))


def test_help_imports_no_numerical_library():
    code = "import sys, graphwalks.cli; print({'numpy', 'networkx', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert "Commands:" in run_for_text()
    assert run_for_text("--version").startswith("graphwalks, version")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["stationery", "-"], "stationary"),
        (["stationary"], "see 'graphwalks stationary --help'"),
        (["stationary", "-", "--json", "--csv"], "--csv does not go with --json"),
        (["hitting", "-", "--target", "Rian"], "did you mean 'rain'"),
        (["hitting", "-", "--target", "sun,rian"], "'rian' is not a state"),
        (["cover", "-", "--exact", "--trials", 5], "--trials does not go with --exact"),
        (["cover", "-", "--rtol", "nan"], "rtol"),
        (["cover", "-", "--seed", -1], "--seed"),
        (["cover", "-", "--workers", 0], "--workers"),
        (["walk", "-", "--steps", -3], "steps"),
        (["walk", "-", "--walks", 10**12], "at most"),
        (["mixing", "-", "--epsilon", 2], "epsilon"),
        (["classify", "-", "--weight", "length"], "--weight"),
        (["plot", "-", "-o", "chain.jpeg"], "png"),
        (["analyze", "-", "--html", "/no/such/directory/report.html"], "no directory"),
    ],
)
def test_errors_are_one_line(arguments, message):
    assert message in run_for_error(*arguments, input=WEATHER)


def test_no_output_overwrites_the_input(cycle):
    assert "overwrite" in run_for_error("analyze", cycle, "--html", cycle)
    assert "overwrite" in run_for_error("fit", cycle, "-o", cycle.parent / "." / cycle.name)
    assert cycle.read_text() == CYCLE


@pytest.mark.parametrize(
    "message, expected",
    [
        (
            Message("x", suggest_options(directed=False, transpose=True)),
            "x; pass --undirected and --transpose",
        ),
        (
            Message("x", suggest_options("{} ignores them", weight=None)),
            "x; --unweighted ignores them",
        ),
        (Message("x", suggest_options(columns=("a b", "c"))), "x; pass --columns 'a b' c"),
        (Message("must be whole", argument="rng"), "--seed must be whole"),
        (
            Message("x", suggest_options(pos=...), suggest_function("hitting_times")),
            "x; use graphwalks hitting",
        ),
        (Message("cover_time.csv has weight=3"), "cover_time.csv has weight=3"),
    ],
)
def test_formatter_converts_keywords_to_flags_but_not_user_text(message, expected):
    assert message.format_with(FlagFormatter(main.commands["analyze"])) == expected


@pytest.mark.parametrize(
    "arguments, content",
    [
        ("mixing", CYCLE + "4 5\n5 0\n0 6\n7 8\n"),
        ("mixing", "0 1\n1 2\n"),
        ("mixing --epsilon 2", CYCLE),
        ("mixing --lazy --continuous", CYCLE),
        ("cover --trials 9 --max-steps 3", CYCLE),
        ("cover --walkers 2 --continuous", CYCLE),
        ("sample --directed", CYCLE),
        ("count", "0 0\n0 1\n1 2\n"),
        ("count --method edges --proven --max-steps 3", CYCLE),
        ("fit --max-order 5", "s\na\nb\na\n"),
        ("classify", "a\nb\na\n"),
        ("classify", "a b\nb c\nc d e\n"),
        ("classify", "from,to,n\na,b,1\n"),
    ],
)
def test_errors_name_existing_flags_without_python_syntax(arguments, content):
    name, *options = arguments.split()
    message = run_for_error(name, "-", *options, input=content)
    assert not re.search(r"[a-z]_[a-z]|\w[=(]", message)
    flags = {
        flag
        for parameter in main.commands[name].params
        for flag in parameter.opts + parameter.secondary_opts
    }
    assert set() < set(re.findall(r"--[a-z-]+", message)) <= flags


def test_count_overflowing_float_outputs_only_log_value():
    formula = "p dnf 20000 1\n1 2 0\n"
    result = run_for_json("sat", "-", input=formula)
    assert result["value"] is None
    assert result["log_value"] == pytest.approx(19998 * math.log(2))
    assert run_for_csv("sat", "-", input=formula)[0]["value"] == ""


def test_labels_are_escaped_in_every_format(tmp_path):
    names = ["=SUM(A1)", "@x", "a\r=1", "\x1b[2Jb", 'q,"r"', "é"]
    path = tmp_path / "names.json"
    gw.write(gw.fit(names + names[:1]), path)
    assert {row["state"] for row in run_for_json("stationary", path)["states"]} == set(names)
    printed = run_command("stationary", path, "--csv").stdout_bytes.decode()
    cells = {row[0] for row in csv.reader(io.StringIO(printed, newline=""))}
    assert cells == {"state", "'=SUM(A1)", "'@x", *names[2:]}
    for output in (
        run_for_text("classify", path),
        run_for_error("walk", path, "--start", "\x1b[2Jc"),
    ):
        assert "\\x1b[2Jb" in output and "\x1b" not in output and "\r" not in output


@pytest.mark.parametrize(
    "failure, status, message",
    [
        (MemoryError(), 1, "out of memory"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (KeyError("a\nb"), 1, "GRAPHWALKS_DEBUG"),
    ],
)
def test_exceptions_are_reported_without_traceback(monkeypatch, failure, status, message):
    def raise_failure(*_):
        raise failure

    monkeypatch.delenv("GRAPHWALKS_DEBUG", raising=False)
    monkeypatch.setattr(gw, "classify", raise_failure)
    result = run_command("classify", "-", input=CYCLE)
    assert result.exit_code == status
    assert message in result.stderr and len(result.stderr.strip().splitlines()) == 1


def test_compilation_notice_is_printed_once_and_only_on_compilation(monkeypatch):
    classify = gw.classify
    run_command("classify", "-", input=CYCLE)
    assert run_command("classify", "-", input=CYCLE).stderr == ""

    def classify_with_compile_log(chain):
        for name in ("one", "two"):
            logging.getLogger("graphwalks.compile").info("compiling %s", name)
        return classify(chain)

    monkeypatch.setattr(gw, "classify", classify_with_compile_log)
    assert run_command("classify", "-", input=CYCLE).stderr.count("Compiling") == 1


def get_error_lines(stderr):
    return [line for line in stderr.splitlines() if line and not line.startswith("Compiling")]


@requires_posix
def test_broken_pipe_exits_silently(cycle):
    reader, writer = os.pipe()
    os.close(reader)
    completed = subprocess.run([*COMMAND, "classify", cycle], stdout=writer, stderr=-1, text=True)
    os.close(writer)
    assert (completed.returncode, get_error_lines(completed.stderr)) == (141, [])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_full_disk_gives_one_line_error(cycle):
    with open("/dev/full", "w") as full:
        completed = subprocess.run([*COMMAND, "classify", cycle], stdout=full, stderr=-1, text=True)
    assert completed.returncode == 1
    assert ["No space" in line for line in get_error_lines(completed.stderr)] == [True]


@requires_posix
def test_sigint_cancels_long_computation():
    ring = "".join(f"{k} {(k + 1) % 2000}\n" for k in range(2000))
    arguments = ["cover", "-", "--start=0", "--trials=100000", "--max-steps=1e13", "--progress"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A background shell starts its children with SIGINT ignored.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*COMMAND, *arguments], **pipes, text=True, preexec_fn=restore_sigint
    ) as process:
        try:
            process.stdin.write(ring)
            process.stdin.close()
            for line in process.stderr:
                if "%" in line:
                    break
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 130
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


def test_scheduler_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "graphwalks[dask]" in run_for_error("cover", "-", "--scheduler", "ADDRESS", input=CYCLE)


def test_scheduler_connection_timeout(monkeypatch):
    def raise_timeout(*_, **__):
        raise OSError("Timed out")

    monkeypatch.setitem(sys.modules, "distributed", SimpleNamespace(Client=raise_timeout))
    assert "no Dask scheduler" in run_for_error("cover", "-", "--scheduler", "ADDRESS", input=CYCLE)
    assert "needs an address" in run_for_error("cover", "-", "--scheduler", "", input=CYCLE)


def test_cluster_results_match_local_results():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings, threads_per_worker=1) as cluster:
        for command in (["cover", "--trials=500"], ["walk", "--walks=9"], ["sample", "-n9"]):
            arguments = (*command, "-", "--seed", 4)
            remote = run_for_json(*arguments, "--scheduler", cluster.scheduler_address, input=CYCLE)
            assert remote == run_for_json(*arguments, input=CYCLE)
        assert cluster.scheduler.n_tasks > 0
