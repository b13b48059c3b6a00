"""S-SmDAERS, by Sun and Lu. The paper states no objective, so this one follows CDL and Chen et al. (2014)."""

from typing import Any, ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from gaedist.graph import Graph
from gaedist.models.anchors import Autoencoded, Coder
from gaedist.models.autoencoders import Penalties, Stack
from gaedist.models.content import Content
from gaedist.models.embedding import Embedding, Layout
from gaedist.models.heads import Task
from gaedist.models.presets.base import Share, Size, Weight
from gaedist.models.presets.hybrid import STAR_VARIANCE, Collaborative
from gaedist.models.presets.needs import RATINGS, Need


class Ssmdae(Collaborative):
    summary = "S-SmDAERS, reconstructed: PMF anchored by stacked sparse marginalised denoising autoencoders"
    paper = "Sun and Lu"
    parts = "Tables, stacked autoencoders, dot; squared, tie, sparsity"
    simplified = "The objective is reconstructed"
    needs: ClassVar[tuple[Need, ...]] = (RATINGS,)

    name: str = "ssmdae"
    lambda_u: PositiveFloat = 0.1
    lambda_v: Weight = 10.0
    lambda_n: PositiveFloat = 0.001
    lambda_w: Weight = 0.001
    noise: float = Field(0.3, ge=0, lt=1)
    beta: Weight = 0.01
    rho: Share = 0.05
    hidden: list[Size] = Field([200, 100], max_length=8)
    user_codes: bool = False
    pretrain_steps: NonNegativeInt = 100
    batch_nodes: PositiveInt = 256

    def resolved(self, graph: Graph) -> Self:
        return self.filled(k=50, l2=1.0)

    def space(self, task: Task, l2: float | None) -> dict[str, Any]:
        return super().space(task, l2) | self._ranges("lambda_n", "lambda_w")

    def _users(self, layout: Layout) -> Embedding:
        if self.user_codes:
            return self._anchored(layout, "users", self._strength("users", layout))
        return super()._users(layout)

    def _coder(self, content: Content) -> Coder:
        """The stack minimises twice the objective over λn, as ``Penalties`` has it."""
        assert self.k
        stack = Stack(content.layout, [content.width, *self.hidden, self.k], self._penalties())
        tie = self._strength(content.side, content.layout) * STAR_VARIANCE / self.lambda_n
        return Autoencoded(stack, self.pretrain_steps, self.batch_nodes, tie)

    def _penalties(self) -> Penalties:
        return Penalties(
            self.lambda_w / self.lambda_n,
            self.noise,
            sparsity=2 * self.beta / self.lambda_n,
            activity=self.rho,
        )


class DcrSmdae(Ssmdae):
    summary = "DCR-SmDAE, reconstructed: ssmdae without the sparsity term"
    paper = "Compared in Sun and Lu"
    parts = "Tables, stacked autoencoders, dot; squared, tie"

    name: str = "dcr_smdae"
    beta: Weight = 0.0
