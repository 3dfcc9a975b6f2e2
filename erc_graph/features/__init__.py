"""Text, audio and video as vectors."""

from erc_graph.features.audio import OpenSmile, SpeechEncoder, VoiceEncoder
from erc_graph.features.context import ContextEncoder
from erc_graph.features.extract import Features, Problem, extract_features, widths
from erc_graph.features.extractor import Clip, ClipExtractor, Extractor, Missing
from erc_graph.features.hashing import HashingEncoder
from erc_graph.features.media import read_audio, read_frames
from erc_graph.features.reader import FeatureReader
from erc_graph.features.text import TextEncoder
from erc_graph.features.transcription import transcribe
from erc_graph.features.video import FaceEncoder

__all__ = [
    "Clip",
    "ClipExtractor",
    "ContextEncoder",
    "Extractor",
    "FaceEncoder",
    "FeatureReader",
    "Features",
    "HashingEncoder",
    "Missing",
    "OpenSmile",
    "Problem",
    "SpeechEncoder",
    "TextEncoder",
    "VoiceEncoder",
    "extract_features",
    "read_audio",
    "read_frames",
    "transcribe",
    "widths",
]
