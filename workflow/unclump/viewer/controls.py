"""The panel's widgets, their layout, and how they show lists, questions and errors."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from magicgui.widgets import (
    ComboBox,
    Container,
    FileEdit,
    Label,
    LineEdit,
    ProgressBar,
    PushButton,
    Select,
)
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QFrame, QScrollArea, QSizePolicy

from unclump.core.errors import InputError
from unclump.core.runs import Cancelled

log = logging.getLogger(__name__)

NEXT_KEY = "N"
WIDEST = 420  # pixels, which leaves the image its room
LINES_OF_TEXT = 15


class Controls(Container):
    def __init__(self) -> None:
        self.folder = FileEdit(mode="d", tooltip="A project, or a folder of images to start one")
        self.samples = Select(choices=[])
        self.samples.native.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.question = ComboBox(choices=[], visible=False)
        self.class_name = LineEdit(tooltip="The class of the dots to come. Leave it empty for none")
        self.class_name.native.setPlaceholderText("class, if any")
        self.relabel = PushButton(text="Give to selected", tooltip="Put the selected marks in it")
        self.dot = PushButton(text="Dots", tooltip="Click once in every cell")
        self.outline = PushButton(text="Outlines", tooltip="Draw around about twenty cells")
        self.region = PushButton(
            text="Part", tooltip="Drag a rectangle around what you will finish"
        )
        self.finished = PushButton(
            text="Finished", tooltip="Every cell here, or in the part, has a mark"
        )
        self.train = PushButton(text="Train")
        self.undo = PushButton(text="Undo training", tooltip="Go back to the model before the last")
        self.correct = PushButton(text="Correct", tooltip="Turn the found cells into dots to fix")
        self.next_doubt = PushButton(text=f"Next in doubt ({NEXT_KEY})")
        self.progress = ProgressBar(visible=False)
        self.verdict, self.message = _paragraph(), _paragraph()
        self.take_found = PushButton(text="Take them", tooltip="Put a dot on each, and finish")
        self.reject_found = PushButton(text="They are no cells", tooltip="Finish without them")
        self.offer = _row(self.take_found, self.reject_found)
        self.offer.visible = False
        rows = [
            self.folder,
            self.samples,
            _row(self.class_name, self.relabel),
            _row(self.dot, self.outline, self.region),
            _row(self.finished, self.train, self.undo),
            _row(self.correct, self.next_doubt),
        ]
        # All that comes and goes shares an area of fixed size, so that no button moves.
        changing = [
            self.progress,
            self.question,
            self.message,
            self.offer,
            self.verdict,
            _paragraph(
                "Finished images are saved in annotations/, and listed in the sheet. To count"
                " every image, run 'unclump run' in the project's folder. Once you have pressed"
                " Train, that trains the full model first."
            ),
        ]
        super().__init__(widgets=rows, labels=False)
        self._changing = Container(widgets=changing, labels=False)
        self.native.layout().addWidget(_fixed_area(self._changing))
        self.native.setMaximumWidth(WIDEST)

    def say(self, *lines: str) -> None:
        self.message.value = "\n".join(lines[:6])
        self.offer.visible = False

    def list_samples(self, lines: list[tuple[str, str]], key: str | None) -> None:
        """Each line has its key. With no `key` to select, the selection stays."""
        chosen = [key] if key else self.samples.value
        with self.samples.changed.blocked():
            self.samples.choices = []  # magicgui would keep the old order and the old lines
            self.samples.choices = lines
            self.samples.value = [one for one in chosen if one in self.samples.choices]

    def ask(self, answers: dict[str, Any]) -> None:
        """Offer each answer's text or, with none, hide the question."""
        with self.question.changed.blocked():
            self.question.choices = [("Choose…", None), *answers.items()]
            self.question.value, self.question.visible = None, bool(answers)

    def reset_choices(self, *_: object) -> None:
        """napari calls this whenever a layer comes or goes, and it would empty the lists."""


def showing_errors(action: Callable[..., None]) -> Callable[..., None]:
    """Whatever goes wrong becomes a message in the window."""

    @wraps(action)
    def attempt(panel: Controls, *arguments: Any) -> None:
        try:
            action(panel, *arguments)
        except Cancelled:
            panel.say("Training was cancelled")
        except InputError as error:
            panel.say(*error.problems)
        except (OSError, MemoryError) as error:
            panel.say(f"That could not be done: {error}")
        except Exception as error:
            log.debug("A fault in the window", exc_info=True)
            panel.say(f"That met a fault in unclump itself ({error!r})")

    return attempt


def _row(*widgets: PushButton | LineEdit) -> Container:
    row = Container(widgets=widgets, layout="horizontal", labels=False)
    row.margins = (0, 0, 0, 0)
    return row


def _fixed_area(content: Container) -> QScrollArea:
    content.margins = (0, 0, 0, 0)
    content.native.layout().addStretch()
    area = QScrollArea()
    area.setWidget(content.native)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFixedHeight(LINES_OF_TEXT * area.fontMetrics().lineSpacing())
    return area


def _paragraph(text: str = "") -> Label:
    label = Label(value=text)
    label.native.setWordWrap(True)
    label.native.setTextFormat(Qt.TextFormat.PlainText)  # since it shows users' file names
    label.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)
    return label
