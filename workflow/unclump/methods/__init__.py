"""The ways of learning to find objects."""

from unclump.core.errors import InputError
from unclump.core.settings import TrainingSettings
from unclump.methods.declaration import Method
from unclump.methods.heatmap import HEATMAP
from unclump.methods.isoo import ISOO
from unclump.methods.mser import MSER

METHODS: dict[str, Method] = {method.name: method for method in (HEATMAP, MSER, ISOO)}
NO_BASE_IN_3D = (
    "the pretrained base is 2D, and cannot count with 'stack: volume'. Project the stack with"
    " 'stack: max', or annotate a stack and train 'method: heatmap' on it"
)


def method_of(settings: TrainingSettings) -> Method:
    return METHODS[str(settings.method)]


def check_settings(settings: TrainingSettings) -> None:
    """Refuse a setting that only another method would read."""
    particular = {name for method in METHODS.values() for name in method.settings}
    if unused := sorted((settings.model_fields_set & particular) - method_of(settings).settings):
        raise InputError(f"'{unused[0]}' is not a setting of the method {settings.method}")


def check_volumes(settings: TrainingSettings) -> None:
    """Refuse what cannot learn from volumes."""
    if not method_of(settings).counts_volumes:
        raise InputError(
            f"the method {settings.method} is 2D, and cannot count with 'stack: volume'; use"
            " 'method: heatmap', or project the stack with 'stack: max'"
        )
    if settings.teacher not in (None, "regions"):
        raise InputError("only regions outline volumes; remove 'teacher', or set it to regions")


def check_start(
    settings: TrainingSettings, earlier: TrainingSettings, is_pretrained: bool = False
) -> None:
    """Refuse to go on from a model whose weights mean something else."""
    if is_pretrained:
        raise InputError("is the pretrained base, which heatmap starts from anyway; remove it")
    if (earlier.method, earlier.preset) != (settings.method, settings.preset):
        raise InputError(
            f"is a model of the method {earlier.method} and the preset {earlier.preset}"
        )
