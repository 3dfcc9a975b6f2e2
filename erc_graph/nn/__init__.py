"""Layers that work alone."""

from .attention import MatchingAttention, RaggedTransformerLayer, dialogue_attention
from .bipartite import BipartiteStack
from .dag import DAGLayer, predecessors
from .deep_gcn import DeepGCN
from .dense import Dropout, Linear, classifier
from .dialogue_encoder import DialogueEncoder
from .direct import DirectPath
from .encoders import ModalityEncoder, SpeakerEmbedding
from .feature_norm import FeatureNorm
from .fusion import ConcatFusion, GatedFusion
from .gcnii_conv import GCNIIConv
from .heads import hidden_head
from .hypergraph import FrequencyConv, ModalityHypergraph
from .likelihoods import likelihood
from .lstm_step import LSTMStep
from .memory import Histories, SideGRU
from .memory_fusion import MemoryFusion
from .multimodal_transformer import CrossModalAttention, MultimodalTransformer
from .party_states import PartyStates
from .recurrent import RaggedRNN
from .relational import RelationalConv, WindowGraph
from .speaker_relations import SpeakerRelations
from .speaker_rnn import SpeakerRNN
from .topicdiff import ModalityTopics, TopicDiff
from .utterance_gcn import UtteranceGCN

__all__ = [
    "BipartiteStack",
    "ConcatFusion",
    "CrossModalAttention",
    "DAGLayer",
    "DeepGCN",
    "DialogueEncoder",
    "DirectPath",
    "Dropout",
    "FeatureNorm",
    "FrequencyConv",
    "GCNIIConv",
    "GatedFusion",
    "Histories",
    "LSTMStep",
    "Linear",
    "MatchingAttention",
    "MemoryFusion",
    "ModalityEncoder",
    "ModalityHypergraph",
    "ModalityTopics",
    "MultimodalTransformer",
    "PartyStates",
    "RaggedRNN",
    "RaggedTransformerLayer",
    "RelationalConv",
    "SideGRU",
    "SpeakerEmbedding",
    "SpeakerRNN",
    "SpeakerRelations",
    "TopicDiff",
    "UtteranceGCN",
    "WindowGraph",
    "classifier",
    "dialogue_attention",
    "hidden_head",
    "likelihood",
    "predecessors",
]
