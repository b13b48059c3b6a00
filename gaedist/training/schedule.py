"""The learning rate, and when to stop: steady until validation stalls, then a cool-down to zero."""

from pydantic import BaseModel

from gaedist.training.settings import TrainSettings

STEADY_SHARE = 0.5  # of all steps
LEAST_GAIN = 5e-4  # a smaller relative gain counts as stalling
FEWEST_STEPS_PER_CHECK = 40
EPOCHS_WITHOUT_VALIDATION = 30


class Schedule(BaseModel):
    """Steps count from 1."""

    end: int
    steps_per_check: int
    patience: int | None  # None: the end is fixed
    record: float | None = None  # the cost that a check has to beat
    stalled: int = 0

    @classmethod
    def of(cls, settings: TrainSettings, steps_per_epoch: int, can_validate: bool) -> "Schedule":
        stops_early = can_validate and settings.epochs is None
        assert settings.max_epochs
        most_epochs = (
            settings.max_epochs if stops_early else min(settings.max_epochs, EPOCHS_WITHOUT_VALIDATION)
        )
        epochs = settings.epochs or most_epochs
        return cls(
            end=max(round(epochs * steps_per_epoch), 1),
            steps_per_check=max(FEWEST_STEPS_PER_CHECK, steps_per_epoch // 2),
            patience=settings.patience if stops_early else None,
        )

    @classmethod
    def fixed(cls, steps: int) -> "Schedule":
        return cls(end=steps, steps_per_check=FEWEST_STEPS_PER_CHECK, patience=None)

    def rate(self, step: int) -> float:
        """As a share of the full learning rate."""
        return min((self.end + 1 - step) / (self.end * (1 - STEADY_SHARE)), 1)

    def is_check(self, step: int) -> bool:
        return step % self.steps_per_check == 0 or step == self.end

    def observe(self, step: int, cost: float) -> None:
        """Take a check's result, and bring the end forward if learning has stalled."""
        if self.record is None or cost < self.record - LEAST_GAIN * abs(self.record):
            self.record, self.stalled = cost, 0
        else:
            self.stalled += 1
        if self.stalled == self.patience:
            self.end = min(self.end, round(step / STEADY_SHARE))
