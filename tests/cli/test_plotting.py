import pytest
from PIL import Image

from tests.cli.helpers import run_for_error, run_for_text

MATRIX = ",a,b\na,0.75,0.25\nb,0.5,0.5\n"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("chain.tex", ["--number-format", "fraction", "--layout", "circular"], "{3/4}"),
        ("chain.tex", ["--standalone", "--mathtext"], r"\documentclass"),
        ("chain.html", ["--stationary"], "<script"),
    ],
)
def test_plot_writes_text_formats(tmp_path, name, options, expected):
    run_for_text("plot", "-", "-o", tmp_path / name, *options, input=MATRIX)
    assert expected in (tmp_path / name).read_text(encoding="utf-8")


def test_plot_writes_one_gif_frame_per_step(tmp_path):
    run_for_text("plot", "-", "-o", tmp_path / "c.gif", "--start", "a", "--steps", 2, input=MATRIX)
    with Image.open(tmp_path / "c.gif") as image:
        assert image.n_frames == 3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("c.gif", [], "needs --start and --steps"),
        ("c.png", ["--steps", 3], "--steps"),
        ("c.html", ["--no-legend"], "--legend"),
        ("c.tex", ["--size", 3, 3], "--size"),
    ],
)
def test_option_that_the_format_would_ignore_is_rejected(tmp_path, name, options, message):
    assert message in run_for_error("plot", "-", "-o", tmp_path / name, *options, input=MATRIX)
