"""Models that label every utterance of a batch of dialogue graphs."""

from .adapters import Explainable as Explainable
from .adapters import Exportable as Exportable
from .base import DialogueModel as DialogueModel
from .base import ModelOutput as ModelOutput
from .dialogues import Dialogues as Dialogues
from .registry import create_model as create_model
from .registry import list_models as list_models
from .registry import model_class as model_class
from .registry import model_entry as model_entry
from .registry import register_model as register_model
from .replay import Replayed as Replayed

# Importing a model registers it, and `list_models` keeps this order.
# isort: off
from .mmgcn import MMGCN as MMGCN
from .bc_lstm import BcLSTM as BcLSTM
from .cmn import CMN as CMN
from .icon import ICON as ICON
from .dialogue_rnn import DialogueRNN as DialogueRNN
from .dialogue_gcn import DialogueGCN as DialogueGCN
from .dialogue_crn import DialogueCRN as DialogueCRN
from .cogmen import COGMEN as COGMEN
from .mm_dfn import MMDFN as MMDFN
from .gcnet import GCNet as GCNet
from .deepgcn_early import DeepGCNEarly as DeepGCNEarly
from .deepgcn_late import DeepGCNLate as DeepGCNLate
from .deepgcn_gated import DeepGCNGated as DeepGCNGated
from .deepgcn_mfn import DeepGCNMFN as DeepGCNMFN
from .deepgcn_mult import DeepGCNMulT as DeepGCNMulT
from .dag_erc import DAGERC as DAGERC
from .m3net import M3Net as M3Net
from .graphsmile import GraphSmile as GraphSmile
from .corect import CORECT as CORECT
from .sdt import SDT as SDT
