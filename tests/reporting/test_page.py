import errno
import os

import numpy as np
import pytest

from qiskit_symorg.core.errors import RunError
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.reporting.page import Section, write_page
from qiskit_symorg.reporting.style import draw_intervals, new_figure


@pytest.mark.parametrize("room", range(3))
def test_a_full_disk_leaves_the_old_report_whole(tmp_path, monkeypatch, room):
    def write(verdict):
        sections = [Section(name, name, Numbers(["verdict"], [[verdict]])) for name in "ab"]
        write_page(tmp_path / "report.html", "Title", verdict, sections)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def fill_up(_, files=iter(range(room))):  # noqa: B008
        if next(files, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write("first verdict")
    old = contents()
    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space left"):
        patch.setattr(os, "fsync", fill_up)
        write("second verdict")
    assert contents() == old
    write("second verdict")
    assert [b"second verdict" in content for content in contents().values()] == [True] * 3


@pytest.mark.parametrize("horizontal", [False, True])
def test_bars_span_lopsided_intervals_and_skip_a_side_with_no_bound(horizontal):
    _, (ax,) = new_figure(2)
    draw_intervals(ax, [0, 1], Estimate([1, 2], 0.1, [0.5, -np.inf], [3, 2.5]), horizontal)
    ends = np.array(ax.collections[0].get_segments())[..., 0 if horizontal else 1]
    assert ends.tolist() == [[0.5, 3], [2, 2.5]]
