"""Plays a user in the real window: `python drive.py SCENARIO FOLDER`, on a display."""

import os
import signal
import sys
import time
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from unclump.datasets.demo import clumped_cells
from unclump.viewer import learning

SIDE = 200
QUICK_STEPS = 10  # the base finds these cells as it is


class User:
    def __init__(self, folder):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1400, 860)
        _, self.panel = self.viewer.window.add_plugin_dock_widget("unclump")
        self.canvas = self.panel.canvas
        self.surface = self.viewer.window._qt_viewer.canvas.native
        self.panel.open(Path(folder).resolve())
        self.wait(lambda: self.panel.background.is_idle)

    def wait(self, is_done, seconds=240):
        end = time.monotonic() + seconds
        while not is_done():
            QApplication.processEvents()
            time.sleep(0.02)
            assert time.monotonic() < end and "met a fault" not in self.said, self.said
        QApplication.processEvents()

    @property
    def said(self):
        return self.panel.message.value

    @property
    def lines(self):
        rows = self.panel.samples.native
        return [rows.item(k).text() for k in range(rows.count())]

    def line_of(self, name):
        return next(line for line in self.lines if line.startswith(name))

    def press(self, button):
        QTest.mouseClick(getattr(self.panel, button).native, Qt.MouseButton.LeftButton)

    def button_places(self):
        QTest.qWait(50)
        buttons = (getattr(self.panel, name).native for name in ("dot", "finished", "next_doubt"))
        return [(button.mapToGlobal(QPoint()), button.size()) for button in buttons]

    def choose(self, name):
        rows = self.panel.samples.native
        rows.setCurrentRow(next(k for k, line in enumerate(self.lines) if line.startswith(name)))
        QApplication.processEvents()

    def on_screen(self, x, y):
        """The view's middle shows the camera's centre."""
        view = self.viewer.window._qt_viewer.canvas.view
        camera, scale = self.viewer.scene.camera, self.canvas.dots.scale[-1]
        offset = (np.array([x, y]) * scale - camera.center[:0:-1]) * camera.zoom
        return QPoint(*np.rint(offset + view.pos + np.divide(view.size, 2)).astype(int).tolist())

    def click(self, x, y):
        QTest.qWait(30)  # nobody clicks on a picture before it is drawn
        QTest.mouseClick(self.surface, Qt.MouseButton.LeftButton, pos=self.on_screen(x, y))

    def drag(self, points):
        first, *others = (self.on_screen(*point) for point in points)
        QTest.mousePress(self.surface, Qt.MouseButton.LeftButton, pos=first)
        for place in others:
            QTest.mouseMove(self.surface, place)
            QTest.qWait(40)
        QTest.mouseRelease(self.surface, Qt.MouseButton.LeftButton, pos=others[-1])

    def key(self, key):
        self.surface.setFocus()
        QTest.keyClick(self.surface, key)

    def train(self):
        earlier = self.canvas.found
        self.press("train")
        self.wait(lambda: not self.panel.is_training)
        self.wait(lambda: self.canvas.found is not earlier, 30)


def annotate_train_and_be_killed(user):
    """Click, train, correct, and be killed in the middle of the next image."""
    panel, canvas = user.panel, user.canvas
    places = user.button_places()
    user.choose("broken")
    assert "cannot be read" in user.said
    user.choose("a")
    user.wait(lambda: canvas.found is not None)
    assert len(canvas.found) > 20 and "pixels wide" in panel.verdict.value
    user.press("train")
    user.wait(lambda: not panel.is_training)
    assert "No image is finished" in user.said

    truth = clumped_cells(0, SIDE).objects.points
    user.press("dot")
    for point in truth[:3]:
        user.click(*point)
    np.testing.assert_allclose(canvas.sketch().dots, truth[:3], atol=1)
    canvas.dots.add(truth[3:, ::-1])
    user.press("outline")
    user.drag([truth[0] + 8 * np.array([np.cos(a), np.sin(a)]) for a in np.linspace(0, 5.6, 10)])
    user.choose("b")
    user.choose("a")
    assert len(canvas.sketch().dots) == len(truth) and user.line_of("a").endswith("unfinished")
    assert len(canvas.sketch().outlines) == 1
    assert "annotations/" not in Path("samples.csv").read_text()
    user.wait(lambda: canvas.found is not None)
    user.press("finished")
    if panel.offer.visible:  # the base found something that is no cell
        user.press("reject_found")
    assert user.line_of("a").endswith(" finished"), user.said

    learning.STEPS = 1000  # so that it is still running when it is cancelled
    user.press("train")
    user.wait(lambda: panel.progress.visible and panel.progress.value > 2)
    assert user.button_places() == places
    user.press("train")
    user.wait(lambda: not panel.is_training)
    assert "cancelled" in user.said and not Path("results/quick_models").exists()
    assert "pretrained: true" in Path("config/config.yaml").read_text()
    learning.STEPS = QUICK_STEPS
    user.train()
    assert panel.workspace.model.train == ["images"] and "learns from your marks" in user.said
    user.wait(lambda: "held-out" in panel.verdict.value, 60)
    assert "cells found" in panel.verdict.value
    assert len(np.unique(canvas.cells.data)) > 0.8 * len(truth)
    user.wait(lambda: "annotate next" in user.lines[0] and panel.background.is_idle)

    user.choose("b")
    user.wait(lambda: canvas.found is not None)
    user.press("region")
    user.drag([(-1, -1), (70, 99), (140, SIDE)])
    edge = canvas.sketch().regions[0][:, 0].max()
    assert abs(edge - 140) < 1
    user.press("correct")
    sketch = canvas.sketch()
    assert len(sketch.dots) == np.sum(canvas.found.points[:, 0] < edge) > 10 and not sketch.outlines
    user.key(Qt.Key.Key_N)
    assert "Doubtful cell 1 of" in user.said
    (doubtful,) = canvas.dots.selected_data
    user.key(Qt.Key.Key_Delete)
    assert len(canvas.sketch().dots) == len(sketch.dots) - 1
    canvas.dots.add(sketch.dots[doubtful, ::-1])
    user.press("finished")
    user.train()
    assert panel.model.provenance.started_from and len(panel.model.provenance.training) >= 2

    user.choose("c")
    panel.class_name.value = "dead"
    user.click(50, 60)
    panel.class_name.value = "live"
    canvas.dots.selected_data = {0}
    user.click(90, 60)
    os.kill(os.getpid(), signal.SIGKILL)


def reopen(user):
    user.choose("c")
    sketch = user.canvas.sketch()
    np.testing.assert_allclose(sketch.dots, [[50, 60], [90, 60]], atol=1)
    assert sketch.classes == ["dead", "live"]
    user.choose("b")
    user.wait(lambda: user.canvas.found is not None)
    assert len(user.canvas.sketch().regions) == 1


def finish_early_and_undo(user):
    """With a model from two earlier rounds, add a missed cell and press Finished at once."""
    panel, canvas = user.panel, user.canvas
    user.choose("a")
    user.wait(lambda: canvas.found is not None)
    places, count = user.button_places(), len(canvas.found)
    user.click(1, 1)
    for _ in range(2):
        user.press("finished")
        assert f"{count} found cell(s) have no mark" in user.said and panel.offer.visible
    assert user.button_places() == places and not list(Path("annotations").glob("*.zip"))
    user.press("take_found")
    assert f"Saved {count + 1} dots" in user.said and not panel.offer.visible

    user.choose("b")
    user.wait(lambda: canvas.found is not None)
    user.press("correct")
    canvas.dots.selected_data = {0}
    canvas.dots.remove_selected()
    user.press("finished")  # a dot that was deleted is not asked about
    assert f"Saved {len(canvas.found) - 1} dots" in user.said

    user.choose("c")
    user.wait(lambda: canvas.found is not None)
    user.press("finished")
    user.press("reject_found")
    assert "Saved 0 dots" in user.said

    user.press("undo")
    assert canvas.found is None and "undone" in user.said
    user.wait(lambda: canvas.found is not None)
    user.press("undo")
    user.wait(lambda: panel.background.is_idle)
    assert panel.model.provenance.sizing and canvas.cells.data.any()
    user.press("undo")
    assert "no training" in user.said and user.button_places() == places


def open_repeated_dots(user):
    user.choose("a")
    assert len(user.canvas.sketch().dots) == 2 and "saved twice" in user.said


def annotate_a_stack(user):
    question = user.panel.question
    for asked, answer in ("stack", "In 3D"), ("channel", "Channel 2"):
        assert asked in user.said
        question.native.setCurrentText(answer)
        QApplication.processEvents()
    assert tuple(user.canvas.dots.scale) == (2, 0.5, 0.5), user.said
    user.wait(lambda: user.canvas.found is not None)
    assert user.canvas.found.is_volume
    user.viewer.dims.set_current_step(0, 3)
    user.click(20, 30)
    user.press("finished")
    assert "Saved 1 dots" in user.said


def annotate_a_part_of_a_slide(user):
    assert "This is a slide" in user.said
    user.drag([(19.5, 9.5), (25, 20), (39.5, 29.5)])  # in blocks of 32 pixels
    user.press("finished")
    assert user.panel.entry.sample.reading.window, user.said
    user.click(100, 50)
    user.wait(lambda: user.canvas.found is not None)
    user.press("correct")
    user.press("finished")
    assert user.said.startswith("Saved"), user.said
    user.train()
    assert len(user.canvas.found) > 200 and not user.panel.model.provenance.sizing
    user.wait(lambda: "held-out" in user.panel.verdict.value, 60)
    assert user.panel.workspace.model.train == ["d"]


if __name__ == "__main__":
    learning.STEPS = QUICK_STEPS  # only here, since the benchmark plays a User too
    player = User(sys.argv[2])
    try:
        globals()[sys.argv[1]](player)
    finally:
        print(player.said, player.lines, file=sys.stderr)
    print("done")
