"""Self-ensembling with a mean teacher (French et al. 2018)."""

from copy import deepcopy

import torch
from torch.nn.functional import cross_entropy

from lenstune.imaging.uploads import upload_like
from lenstune.methods.method import (
    LabelledBatch,
    Losses,
    Optimisation,
    Shares,
    Views,
    leaving_statistics,
)
from lenstune.methods.optimisers import SingleOptimiserMethod
from lenstune.networks.network import Network

__all__ = ["SelfEnsemble"]


class SelfEnsemble(SingleOptimiserMethod):
    """A student learns to agree on the target with a teacher, which is its own moving average.

        mask    = max p_teacher > threshold
        balance = binary cross-entropy of E[p_student] against the target's class shares
        loss    = H(Y, Z_s) + w (E[mask mean_k (p_student − p_teacher)²] + b E[mask] balance)

    The teacher sees the weak view, and is delivered. With `shared_statistics` both domains pass
    through the student as one batch, and the teacher averages its statistics too. Without, each is
    its own batch, as in the paper. Batch norm then hides the strong view's noise from the student,
    which so learns less about it.

    At step t the teacher's decay is at most (1 + t) / (10 + t). It then remembers the last tenth
    of the training, where 0.999 would keep it at the source model for the first thousand steps.
    """

    def __init__(self, network: Network, settings: Optimisation, shares: Shares) -> None:
        super().__init__(network, settings, shares)
        self.teacher = deepcopy(network).requires_grad_(False)
        self.steps_taken = torch.zeros((), dtype=torch.int64)

    def step(self, source: LabelledBatch, target: Views, progress: float) -> Losses:
        settings, shares = self.settings, self.shares
        student, teacher = self.network.train(shares.match), self.teacher
        views = source.images.weak(), target.strong()
        if settings.shared_statistics:
            on_source, on_target = student(torch.cat(views)).split([len(view) for view in views])
        else:
            on_source, on_target = student(views[0]), leaving_statistics(student, views[1])
        source_loss = cross_entropy(on_source, source.labels)
        answers = shares.on_target(on_target.float()).softmax(1)
        with torch.no_grad():
            teacher.train(shares.match and not settings.shared_statistics)
            taught = shares.on_target(teacher(target.weak()).float()).softmax(1)

        mask = (taught.amax(1) > settings.confidence_threshold).float()
        consistency = (mask * (answers - taught).square().mean(1)).mean()
        found, wanted = answers.mean(0).clamp(1e-6, 1 - 1e-6), upload_like(shares.target, answers)
        balance = -(wanted * found.log() + (1 - wanted) * (1 - found).log()).mean()
        unlabelled = consistency + settings.balance_weight * mask.mean() * balance
        loss = source_loss + settings.target_loss * settings.consistency_weight * unlabelled
        self.update(loss, progress)

        steps = int(self.steps_taken.add_(1))
        decay = min(settings.teacher_decay, (1 + steps) / (10 + steps))
        pairs = [*zip(teacher.parameters(), student.parameters(), strict=True)]
        if settings.shared_statistics:
            pairs += zip(teacher.buffers(), student.buffers(), strict=True)  # type: ignore[arg-type]
        for average, latest in pairs:
            if average.is_floating_point():
                average.lerp_(latest.detach(), 1 - decay)
        return {"loss": loss, "consistency": consistency, "confident": mask.mean()}

    def delivered_network(self) -> Network:
        return self.teacher

    def source_network(self) -> Network:
        return self.teacher if self.settings.shared_statistics else self.network
