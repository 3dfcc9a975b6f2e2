"""Conventions that every layer of the library shares."""

SPLITS = ("train", "val", "test")

# `cross_entropy` skips this label by default, so plain training loops need no mask.
UNLABELLED = -100

MAX_UTTERANCES = 100_000

# Text encoders that can read a dialogue, having plain attention and a table of positions; and
# whether that table starts after the padding token's number.
ENCODER_FAMILIES = {
    "bert": False,
    "distilbert": False,
    "electra": False,
    "roberta": True,
    "xlm-roberta": True,
    "camembert": True,
}
