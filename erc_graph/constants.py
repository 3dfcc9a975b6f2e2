"""Conventions that every layer of the library shares."""

SPLITS = ("train", "val", "test")

TASKS = ("classification", "multilabel", "regression")

# A corpus keeps a turn's several labels or ratings as one text.
PARTS, NO_LABELS = ", ", "none"

# The `model` of a run whose module is the user's own, and has no registered name.
CUSTOM = "custom"

# `cross_entropy` skips this label by default, so plain training loops need no mask.
UNLABELLED = -100

MAX_UTTERANCES = 100_000

MAX_FOLDS = 100
MAX_CLASSES = 500
MAX_FEATURES = 32_768  # the width of one modality's input
MAX_CHANNELS = 2_048  # any width inside a model
MAX_FEEDFORWARD_CHANNELS = 4 * MAX_CHANNELS
MAX_LAYERS = 256  # and hops, reasoning turns and sampler steps
MAX_HEADS = 32  # and speaker slots, which give a relation for each pair
MAX_MEMORIES = 256  # turns of history, and the bases of relations
MAX_WEIGHTS = 250_000_000  # of a model, apart from a fine-tuned encoder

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
