"""What the settings of several models share."""

from numbers import Integral
from typing import Any

from ..errors import InputError

# Ours, chosen on MELD's validation split. Under their published settings, the models that take
# these stay more than a point below logistic regression there.
REGULARISED: dict[str, Any] = {
    "learning_rate": 1e-3,
    "weight_decay": 1e-3,
    "batch_size": 16,
    "class_weights": False,
    "average_epochs": 1.0,
    "patience": 10,
}

# Ours, on any corpus: the optimiser of every model's `recipe`.
DECAYED: dict[str, Any] = {
    "learning_rate": 1e-3,
    "weight_decay": 1.0,
    "decoupled_weight_decay": True,
    "average_epochs": 1.0,
    "epochs": 30,
    "patience": 5,
}

FROM_DATA = ("num_roles", "task", "sentiments", "text_layers")
"""Options that training sets from its data, for the models that take them."""


def require_counts(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"{name} must be a whole number from {least}, got {count!r}")
