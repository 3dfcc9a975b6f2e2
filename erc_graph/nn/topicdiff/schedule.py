from dataclasses import dataclass

from torch import Tensor

from ...errors import InputError


@dataclass(frozen=True)
class NoiseSchedule:
    """NCSN's geometric noise levels in continuous time: equation 3 with no drift."""

    sigma_min: float
    sigma_max: float

    def __post_init__(self) -> None:
        if not 0 < self.sigma_min <= self.sigma_max:
            raise InputError(
                f"TopicDiff: sigma_min is {self.sigma_min} and sigma_max {self.sigma_max}; "
                "choose 0 < sigma_min <= sigma_max."
            )

    def sigma[Time: (float, Tensor)](self, time: Time) -> Time:
        """The noise's standard deviation at `time`, which runs from 0 to 1."""
        return self.sigma_min * (self.sigma_max / self.sigma_min) ** time

    def levels(self, num_steps: int) -> list[float]:
        """The `num_steps + 1` levels that a sampler passes, from `sigma_max` down to no noise."""
        return [self.sigma(step / num_steps) for step in range(num_steps, 0, -1)] + [0.0]
