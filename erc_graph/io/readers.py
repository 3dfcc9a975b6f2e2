"""Every reader. The first that knows some input reads it."""

from .chats import ChatReader
from .corpora.dailydialog import DailyDialogReader
from .corpora.emorynlp import EmoryNLPReader
from .corpora.goemotions import GoEmotionsReader
from .corpora.iemocap import IEMOCAPReader
from .corpora.m3ed import M3EDReader
from .corpora.meld import MELDReader
from .corpora.pickles import PickleReader
from .corpora.sample import SampleReader
from .reader import Reader
from .records import JsonLinesReader
from .sheets_to_fill import FilledSheetReader
from .speech import SpeechReader
from .subtitles import SubtitleReader
from .tables import TableReader
from .transcripts import TranscriptReader

READERS: list[Reader] = [
    SubtitleReader(),
    TranscriptReader(),
    TableReader(),
    JsonLinesReader(),
    FilledSheetReader(),
    SpeechReader(),
    ChatReader(),
    PickleReader(),
    SampleReader(),
    IEMOCAPReader(),
    EmoryNLPReader(),
    MELDReader(),
    DailyDialogReader(),
    M3EDReader(),
    GoEmotionsReader(),
]


def corpus_reader(name: str) -> Reader:
    """The reader of the known corpus of this name, or else one that offers nothing."""
    return next((reader for reader in READERS if name and reader.corpus == name), Reader())
