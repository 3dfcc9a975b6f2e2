"""Conventions that every layer of the library shares."""

SPLITS = ("train", "val", "test")

# `cross_entropy` skips this label by default, so plain training loops need no mask.
UNLABELLED = -100

MAX_UTTERANCES = 100_000
