"""The distance and score limits that remove false relations from a classifier's output."""

import math
from typing import NamedTuple

from ..model.base_config import BaseConfig
from ..model.example import InputError

_LIMIT_RANGES = {"max_distance": (0, math.inf), "max_path": (1, math.inf), "min_score": (0, 1), "min_far_score": (0, 1)}


class PairFilter(NamedTuple):
    """The limits on a pair. The defaults suit a model whose training pairs were mostly related.

    Args:
        max_distance: The maximum number of words between two entities.
        max_path: The maximum path length: one step per entity on the way, plus one where no verb or preposition
            links the two.
        min_score: The minimum score of a relation.
        min_far_score: The minimum score where the path is longer than one step.
    """

    max_distance: float = 10
    max_path: float = 2
    min_score: float = 0.45
    min_far_score: float = 0.8

    @property
    def uses_path_length(self) -> bool:
        """Whether a pair's path length can change the result."""
        return self.max_path < math.inf or self.min_far_score > self.min_score

    def get_score_threshold(self, path_length: int) -> float:
        """Return the minimum score of a pair that is `path_length` steps apart."""
        return self.min_score if path_length == 1 else max(self.min_score, self.min_far_score)


NO_LIMITS = PairFilter(math.inf, math.inf, 0, 0)


def validate_limits(limits: dict[str, float | None]) -> dict[str, float]:
    """Return the `limits` that are not None.

    Raises:
        InputError: A name is unknown, or a value is out of its range.
    """
    explicit_limits = {name: value for name, value in limits.items() if value is not None}
    for name, value in explicit_limits.items():
        if name not in _LIMIT_RANGES:
            raise InputError(f"There is no limit {name}. Use one of: {', '.join(_LIMIT_RANGES)}.")
        minimum, maximum = _LIMIT_RANGES[name]
        if not (isinstance(value, int | float) and minimum <= value <= maximum):
            raise InputError(f"{name} is {value!r:.40}. Give a number from {minimum} to {maximum}.")
    return explicit_limits


def create_pair_filter(config: BaseConfig, limits: dict[str, float]) -> PairFilter:
    """Return `limits` over the model's defaults. A model trained on mostly unrelated pairs has no default limits."""
    if "min_score" in limits:
        limits = {"min_far_score": limits["min_score"]} | limits
    is_mostly_negative = bool(config.type_pairs) if config.negative_share is None else config.negative_share >= 0.5
    return (NO_LIMITS if is_mostly_negative else PairFilter())._replace(**limits)
