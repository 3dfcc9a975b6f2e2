from . import datasets as datasets
from . import features as features
from . import graph as graph
from . import io as io
from . import models as models
from . import nn as nn
from . import ops as ops
from . import reports as reports
from . import studies as studies
from . import training as training
from .config import Config as Config
from .errors import InputError as InputError
from .graph import DialogueGraph as DialogueGraph
from .graph import build_dialogue_graph as build_dialogue_graph
from .io import Corpus as Corpus
from .io import read_corpus as read_corpus
from .models import MMGCN as MMGCN
from .models import ModelOutput as ModelOutput
from .models import create_model as create_model
from .models import list_models as list_models
from .nn import TopicDiff as TopicDiff
from .reports import write_report as write_report
from .runs import Predictor as Predictor
from .runs import load as load
from .studies import run_study as run_study
from .training import train as train

__version__: str
