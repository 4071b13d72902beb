"""A trained `isoo` model."""

from dataclasses import dataclass, replace
from typing import Any, Self

from unclump.isoo.decode import Evidence, Thresholds, back_transform
from unclump.isoo.evidence import gather_evidence
from unclump.isoo.network import Network
from unclump.isoo.plan import Plan
from unclump.nets.weights import load_weights, weights_of
from unclump.normalise import Normaliser
from unclump.objects import Array, Objects


@dataclass(frozen=True)
class Model:
    normaliser: Normaliser
    plan: Plan
    thresholds: Thresholds
    network: Network

    def predict(self, image: Array) -> Objects:
        """Find the objects in a 2D or channels-last image."""
        return back_transform(self.evidence(image), self.plan, self.thresholds)

    def evidence(self, image: Array) -> Evidence:
        normalised = self.normaliser(image)
        return gather_evidence(self.network, normalised, self.plan, self.thresholds.score)

    def zoomed(self, zoom: float) -> Self:
        return replace(self, plan=self.plan.zoomed(zoom))

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        parts = {"normaliser": self.normaliser, "plan": self.plan, "thresholds": self.thresholds}
        return {name: part.model_dump() for name, part in parts.items()}, weights_of(self.network)

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, Array]) -> Self:
        normaliser, plan = Normaliser(**description["normaliser"]), Plan(**description["plan"])
        network = Network(normaliser.channels, plan)
        load_weights(network, weights)
        return cls(normaliser, plan, Thresholds(**description["thresholds"]), network)
