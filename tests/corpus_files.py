"""Made-up files in the corpora's layouts, and a loopback server for them."""

import csv
import hashlib
import io
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from zipfile import ZipFile

from erc_graph.io.readers import corpus_reader

MELD_HEADER = "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Season,Episode"


def spoken(corpus, column="text"):
    """A column as a list of dialogues."""
    values = corpus.turns[column].to_numpy()[corpus.order]
    return [list(values[a:b]) for a, b in zip(corpus.ptr, corpus.ptr[1:], strict=False)]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def write_meld(folder):
    times = ["0:20:57,256", "0:21:00,049"]
    for split in ("train", "dev", "test"):
        rows = [
            [*MELD_HEADER.split(","), "StartTime", "EndTime"],
            [1, f"It\x92s {split}", "Ann", "joy", "positive", 0, 0, 1, 1, *times],
            [2, "No", "Bo", "anger", "negative", 0, 2, 1, 1, *times],
            [3, "Hm", "All", "neutral", "neutral", 1, 0, 1, 1, *times],
        ]
        write(folder / f"{split}_sent_emo.csv", as_csv(rows))
    return folder


def zipped(members):
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def dailydialog_members(part, emotions="0 4 0 \n6 \n"):
    return {
        f"{part}/dialogues_{part}.txt": f"Hi . __eou__ {part} ! __eou__ Bye __eou__\nOh __eou__\n",
        f"{part}/dialogues_emotion_{part}.txt": emotions,
    }


def dailydialog_archive(**options):
    parts = ("train", "validation", "test")
    return zipped({f"top/{p}.zip": zipped(dailydialog_members(p, **options)) for p in parts})


@contextmanager
def serving(name, folder, monkeypatch):
    """Serve `folder` as the home of corpus `name`. Yields the paths that are requested."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            requests.append(self.path)
            super().do_GET()

    files = {file: (folder / file).read_bytes() for file in corpus_reader(name).checksums}
    sums = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(corpus_reader(name), "url", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(corpus_reader(name), "checksums", sums)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield requests
        finally:
            server.shutdown()
