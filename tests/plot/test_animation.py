import matplotlib as mpl
import networkx as nx
import numpy as np
import pytest
from matplotlib.animation import AbstractMovieWriter

import graphwalks as gw
from graphwalks.plot import animate_chain
from tests.plot.helpers import get_artists


class FrameRecorder(AbstractMovieWriter):
    """Records the title and the red component of each node's fill, for every frame."""

    def setup(self, fig, outfile, dpi=None):
        self.fig, self.ax, self.frames = fig, fig.axes[0], []

    def grab_frame(self, **options):
        fills = [node.get_facecolor() for node in get_artists(self.ax, "state").values()]
        fills = fills or self.ax.collections[-1].get_facecolor()
        self.frames.append((self.ax.get_title(), np.array(fills)[:, 0]))

    def finish(self):
        pass


def record_frames(G, start, steps):
    recorder = FrameRecorder()
    animate_chain(G, start, steps, cmap="gray", vmax=1).save("unused", recorder)
    return recorder.frames


def test_fills_show_square_root_of_distribution():
    P = np.array([[0.5, 0.5], [0.25, 0.75]])
    frames = record_frames(P, 0, 2)
    assert [title for title, _ in frames] == ["step 0", "step 1", "step 2"]
    for step, (_, fills) in enumerate(frames):
        expected = np.sqrt(np.linalg.matrix_power(P, step)[0])
        assert fills == pytest.approx(expected, abs=1 / mpl.colormaps["gray"].N)


def test_dots_are_recolored():
    frames = record_frames(nx.cycle_graph(150), 0, [0, 1])
    assert [np.flatnonzero(fills).tolist() for _, fills in frames] == [[0], [1, 149]]


def test_color_option_raises():
    with pytest.raises(gw.InputError, match="shows the probability"):
        animate_chain(nx.path_graph(2), 0, 3, color="red")
