"""A trained `isoo` model."""

from dataclasses import dataclass
from typing import Any

from unclump.core.arrays import Array
from unclump.core.objects import Objects
from unclump.methods.isoo.decode import Evidence, Thresholds, back_transform
from unclump.methods.isoo.evidence import gather_evidence
from unclump.methods.isoo.network import Network
from unclump.methods.isoo.plan import IsooPlan
from unclump.methods.plan import Detector
from unclump.nets.weights import load_weights, weights_of


@dataclass(frozen=True)
class IsooDetector(Detector):
    plan: IsooPlan
    thresholds: Thresholds
    network: Network

    def find(self, normalised: Array) -> Objects:
        return back_transform(self._evidence(normalised), self.plan, self.thresholds)

    def evidence(self, image: Array) -> Evidence:
        return self._evidence(self.plan.normalise(image))

    def _evidence(self, normalised: Array) -> Evidence:
        return gather_evidence(self.network, normalised, self.plan, self.thresholds.score)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        description = {"plan": self.plan.model_dump(), "thresholds": self.thresholds.model_dump()}
        return description, weights_of(self.network)


def restore(description: dict[str, Any], weights: dict[str, Array]) -> IsooDetector:
    plan = IsooPlan(**description["plan"])
    network = Network(plan)
    load_weights(network, weights)
    return IsooDetector(plan, Thresholds(**description["thresholds"]), network)
