"""What a method tells the rest of unclump about itself. The Snakefile reads it, so no numpy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unclump.core.settings import MethodName, Preset, TrainingSettings


@dataclass(frozen=True)
class Method:
    """Its package also has `train.train`, and `detector.restore`.

    Attributes:
        settings: those that it reads, of the ones that not every method does.
        learns_outlines: it needs every object outlined, and is then scored by its outlines alone.
        counts_volumes: it works in 3D too.
        has_variants: it gives a precision-recall curve for each of its variants.
        steps: the length of training from scratch, for each preset.
        untuned_presets: those that choose no threshold, and so learn from every image.
    """

    name: MethodName
    settings: frozenset[str]
    learns_outlines: bool = False
    counts_volumes: bool = False
    has_variants: bool = False
    steps: Mapping[Preset, int] = field(default_factory=dict)
    untuned_presets: tuple[Preset, ...] = ()

    def steps_for(self, settings: TrainingSettings) -> int:
        from_scratch = self.steps[settings.preset]
        return settings.steps or (from_scratch // 3 if settings.earlier_model else from_scratch)

    def needs_validation(self, settings: TrainingSettings) -> bool:
        return settings.preset not in self.untuned_presets
