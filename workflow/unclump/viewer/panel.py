"""What the window's controls do: choose an image, click, train and correct."""

from concurrent.futures import Future
from functools import partial
from importlib import import_module
from pathlib import Path

import napari
from qtpy.QtCore import QTimer

from unclump.core.errors import InputError
from unclump.io.annotations.editable import EditableAnnotation
from unclump.io.images.loading import load_image
from unclump.io.images.slides import load_overview
from unclump.models import Model
from unclump.viewer.annotations import (
    add_windows,
    draft_path,
    finish_annotation,
    load_for_editing,
    reader_messages,
    save_draft,
)
from unclump.viewer.background import Background
from unclump.viewer.canvas import Canvas
from unclump.viewer.controls import NEXT_KEY, Controls, showing_errors
from unclump.viewer.correcting import with_dots, with_found
from unclump.viewer.learning import current_model, examine, train_project, undo_round, verdict
from unclump.viewer.sample_list import SampleList
from unclump.viewer.workspace import Entry, Workspace, open_project, question_about

HOW_TO_OPEN_A_SLIDE = (
    "This is a slide. Draw a rectangle around a part to annotate, and press Finished"
)
HOW_TO_CLICK = "Click every cell, or draw a part and click those in it. Then press Finished"
WOULD_BE_BACKGROUND = "Unless you take them, the model learns that they are background"
NOTHING_MARKED = "Nothing is marked. If this image holds no cell, press Finished again"


class Panel(Controls):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.canvas = Canvas(napari_viewer, self.save)
        self.background = Background(self._tick)
        self.workspace: Workspace | None = None
        self.entry: Entry | None = None
        self.slide: Entry | None = None  # whose overview is shown, in place of an entry
        self.model: Model | None = None
        self.sample_list = SampleList()
        self.accuracy = ""
        self.is_training = False
        # The latest job of each kind. `_finding` counts the open image.
        self._loading: Future | None = None
        self._finding: Future | None = None
        self._training: Future | None = None
        self._connect()
        napari_viewer.bind_key(NEXT_KEY, lambda _: self.visit(), overwrite=True)
        self.native.destroyed.connect(self.background.stop)
        # torch takes seconds to import, and they pass while the user clicks. If it fails, so will
        # the first job that needs it.
        self.background.run(partial(import_module, "unclump.methods.heatmap.train"))

    def _connect(self) -> None:
        """Through lambdas, so that no action is handed its button's state."""
        self.folder.line_edit.native.returnPressed.connect(lambda: self._open_chosen())
        self.folder.choose_btn.changed.connect(lambda: self._open_chosen())
        self.samples.changed.connect(lambda keys: keys and self.choose(keys[0]))
        self.question.changed.connect(lambda answer: answer and self._answer(*answer))
        self.class_name.changed.connect(lambda text: self.canvas.use_class(text))
        self.relabel.changed.connect(lambda: self.canvas.relabel_selected() if self.entry else None)
        self.dot.changed.connect(lambda: self._take("dots"))
        self.outline.changed.connect(lambda: self._take("outlines"))
        self.region.changed.connect(lambda: self._take("regions"))
        self.finished.changed.connect(lambda: self.finish())
        self.take_found.changed.connect(lambda: self.finish(True))
        self.reject_found.changed.connect(lambda: self.finish(False))
        self.undo.changed.connect(lambda: self.undo_training())
        self.train.changed.connect(lambda: self.train_or_cancel())
        self.correct.changed.connect(lambda: self.start_correcting())
        self.next_doubt.changed.connect(lambda: self.visit())

    @showing_errors
    def open(self, folder: Path) -> None:
        if self.workspace and folder.resolve() == Path.cwd():
            return
        if self.is_training:
            raise InputError("Cancel the training before you open another project")
        lines = open_project(folder)
        self.canvas.clear()
        self.folder.value = Path.cwd()
        self.workspace = self.entry = self.slide = self.model = None
        self.accuracy = ""
        self.workspace = workspace = Workspace.read()
        self.sample_list = SampleList.from_last_run(workspace)
        self._load_latest(workspace)
        self._relist()
        self.say()
        if self.samples.choices:
            self.choose(self.samples.choices[0])
        self.say(*workspace.problems, *lines, self.message.value)

    @showing_errors
    def choose(self, key: str) -> None:
        entry = next(entry for entry in self._entries if entry.key == key)
        self.entry, self.slide, self.verdict.value = None, None, ""
        self.canvas.clear()
        self._relist(key)
        self.ask({})
        if question := question_about(entry.sample):
            self.ask({text: (entry, *answer) for text, answer in question.answers.items()})
            raise InputError(question.text)
        if entry.opens_as_overview:
            self.canvas.show(load_overview(entry.sample), EditableAnnotation.empty(2))
            self.canvas.take("regions")
            self.slide = entry
            self.say(HOW_TO_OPEN_A_SLIDE)
            return
        with reader_messages() as records:
            self.canvas.show(load_image(entry.sample), load_for_editing(entry))
        self.entry = entry
        self.canvas.take("dots")
        self.say(*dict.fromkeys(record.getMessage() for record in records), HOW_TO_CLICK)
        self._count(entry)

    @showing_errors
    def save(self) -> None:
        if self.entry:
            was_saved = draft_path(self.entry).exists()
            save_draft(self.entry, self.canvas.sketch())
            self.canvas.restyle()
            if self.offer.visible:  # its number of cells no longer holds
                self.say(HOW_TO_CLICK)
            if not was_saved:
                self._relist(self.entry.key)

    @showing_errors
    def finish(self, take_found: bool | None = None) -> None:
        """Found cells with no mark would be learned as background, so the user is asked first."""
        if self.slide:
            first, *_ = add_windows(self.slide, self.canvas.sketch().regions)
            self.workspace = Workspace.read()
            self.choose(first.key)
            return
        entry = self._open_entry()
        if entry.sample.annotated and not draft_path(entry).exists():
            raise InputError(f"{entry.sample.name} is finished already")
        if self._is_counting:
            raise InputError("The cells here are still being found. Press Finished once they show")
        overlooked = self.canvas.overlooked()
        if overlooked and take_found is None:
            self.say(f"{len(overlooked):,} found cell(s) have no mark. {WOULD_BE_BACKGROUND}")
            self.offer.visible = True
            return
        if overlooked and take_found:
            self.canvas.set_sketch(with_dots(self.canvas.sketch(), overlooked))
            self.canvas.note_corrected()
            self.save()
        sketch = self.canvas.sketch()
        if sketch.is_empty and not overlooked and self.message.value != NOTHING_MARKED:
            raise InputError(NOTHING_MARKED)
        path = finish_annotation(entry, sketch)
        lines = [f"Saved {len(sketch.dots):,} dots and {len(sketch.outlines):,} outlines in {path}"]
        if (old := entry.sample.files.get("annotation")) not in (None, path):
            lines.append(f"The sheet no longer names {old}, which is unchanged")
        self.workspace = Workspace.read()
        self.entry = self.workspace.find(entry)
        self._relist(self.entry.key)
        self.say(*lines)

    @showing_errors
    def train_or_cancel(self) -> None:
        self.background.is_cancelled = self.is_training
        if self.is_training:
            return
        self._open_workspace()
        self.workspace = workspace = Workspace.read()
        self.is_training, self.train.text, self.background.progress = True, "Cancel", None
        self._training = self.background.run(
            partial(train_project, workspace, self.background.report), self._trained
        )
        drafts = sum(draft_path(entry).exists() for entry in workspace.entries)
        self.say(
            *workspace.problems,
            f"Training, without {drafts} unfinished image(s)" if drafts else "Training",
        )

    @showing_errors
    def undo_training(self) -> None:
        workspace = self._open_workspace()
        if self.is_training:
            raise InputError("Cancel the training, or wait for it, before you undo one")
        undo_round(workspace.model_name)
        self.model, self.sample_list = None, SampleList()
        self.accuracy = self.verdict.value = ""
        self.canvas.forget_found()
        self._load_latest(workspace)
        self._relist()
        self.say("The last training is undone. Marks are kept: correct any wrong ones before Train")

    @showing_errors
    def start_correcting(self) -> None:
        entry = self._open_entry()
        canvas = self.canvas
        if self._is_counting or (self.is_training and canvas.found is None):
            raise InputError("The cells here are still being found. Press Correct once they show")
        if canvas.found is None or not self.model:
            raise InputError("No cells have been found in this image yet. Press Train")
        chosen = sorted(canvas.regions.selected_data)
        diameter = self.model.for_dataset(entry.dataset).plan.diameter
        canvas.set_sketch(with_found(canvas.sketch(), canvas.found, diameter, chosen))
        canvas.note_corrected()
        canvas.take("dots")
        self.save()
        self.say(
            f"Add the missed cells, and delete the wrong ones. {NEXT_KEY} shows those in doubt."
            " Then press Finished"
        )

    @showing_errors
    def visit(self) -> None:
        self._open_entry()
        self.say(self.canvas.visit_next_doubtful())

    @showing_errors
    def _take(self, tool: str) -> None:
        self._open_entry()
        self.canvas.take(tool)

    def _open_chosen(self) -> None:
        if self.folder.line_edit.value not in ("", "."):  # as it is after a cancelled dialog
            self.open(self.folder.value)

    @property
    def _entries(self) -> list[Entry]:
        return self.workspace.entries if self.workspace else []

    @property
    def _is_counting(self) -> bool:
        """Whether the open image's cells will soon show, which they won't if counting failed."""
        jobs = (self._loading, self._finding)
        is_due = any(self.background.is_due(job, before=self._training) for job in jobs)
        return bool(self.entry) and self.canvas.found is None and is_due

    def _load_latest(self, workspace: Workspace) -> None:
        self._loading = self.background.run(
            partial(current_model, workspace), partial(self._loaded, Path.cwd())
        )

    def _open_workspace(self) -> Workspace:
        if not self.workspace:
            raise InputError("Choose a project's folder first")
        return self.workspace

    def _open_entry(self) -> Entry:
        if not self.entry:
            raise InputError("Choose an image first")
        return self.entry

    def _relist(self, key: str | None = None) -> None:
        self.list_samples(self.sample_list.lines(self._entries), key)

    @showing_errors
    def _answer(self, entry: Entry, name: str, value: str) -> None:
        Workspace.read().add_setting(entry.dataset, name, value)
        self.workspace = Workspace.read()
        if not self.model or self.model.provenance.sizing:  # the base can now read this dataset
            self.model = None
            self._load_latest(self.workspace)
        same = (e for e in self._entries if e.sample.label == entry.sample.label)
        self.say(*self.workspace.problems)
        if first := next(same, None):
            self.choose(first.key)

    def _count(self, entry: Entry | None) -> None:
        if self.model and entry:
            self.sample_list.examined.setdefault(entry.key, None)
            then = partial(self._counted, entry, self.model)
            sized = self.model.for_dataset(entry.dataset)
            job = self.background.run(partial(examine, sized, entry.sample), then)
            if self.entry and self.entry.key == entry.key:
                self._finding = job

    @showing_errors
    def _counted(self, entry: Entry, model: Model, job: Future) -> None:
        is_open = bool(self.entry and self.entry.key == entry.key)
        if model is not self.model or (job.exception() and not is_open):
            return
        found, features = job.result()
        self.sample_list.record(entry, found, features, model.provenance.training_features)
        self._relist()
        if is_open:
            model = model.for_dataset(entry.dataset)
            references = model.provenance.references
            doubtful = references.doubtful_score if references else 0
            self.canvas.show_found(found, model.plan.diameter, doubtful)
            self.verdict.value = verdict(model, found, self.accuracy)

    @showing_errors
    def _loaded(self, folder: Path, job: Future) -> None:
        if folder != Path.cwd():  # another project was opened meanwhile
            return
        self.model = job.result()
        self.sample_list.examined = dict.fromkeys(self.sample_list.counts)
        self._count(self.entry)

    @showing_errors
    def _trained(self, job: Future) -> None:
        self.is_training, self.train.text, self.progress.visible = False, "Train", False
        trained = job.result()
        self.model, self.sample_list, self.accuracy = trained.model, SampleList(), ""
        outlining = trained.model.plan.outlining
        self.say(
            "Open another image, and press Correct"
            if not outlining or outlining.outlines
            else outlining.describe()
        )
        self._count(self.entry)  # first, since the user is waiting to see its cells
        self.background.run(trained.accuracy, partial(self._scored, trained.model))
        if self.workspace and self.workspace.model.pretrained:
            self.workspace.stop_using_base()
            self.workspace = Workspace.read()
            self.say(self.message.value, "From now on, 'unclump run' learns from your marks too")

    @showing_errors
    def _scored(self, model: Model, job: Future) -> None:
        if model is self.model:
            self.accuracy = job.result()
            if self.verdict.value and self.canvas.found is not None:
                self.verdict.value = verdict(model, self.canvas.found, self.accuracy)

    def _tick(self) -> None:
        if self.is_training and (progress := self.background.progress):
            self.progress.max, self.progress.value = progress.total, progress.done
            self.progress.visible = True
        elif self.model and self.background.is_idle:
            self._count(self.sample_list.next_to_count(self._entries))


def view(folder: Path) -> None:
    viewer = napari.Viewer(title="unclump")
    panel = Panel(viewer)
    viewer.window.add_dock_widget(panel, name="unclump", area="right")
    screen = panel.native.screen().availableGeometry()
    viewer.window.resize(round(0.9 * screen.width()), round(0.9 * screen.height()))
    QTimer.singleShot(0, lambda: panel.open(folder))  # once the window has its size
    napari.run()
