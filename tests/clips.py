"""Synthetic sound, pictures and media files."""

import numpy as np
import pytest

av = pytest.importorskip("av")
cv2 = pytest.importorskip("cv2")

RATE = 48_000
FPS = 10


def tone(hertz, seconds, rate=RATE):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype("f")


def pitch(samples, rate=16_000):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def face_frame(x=100):
    """A 320 x 180 frame with a drawn face centred at column `x`."""
    frame = np.full((180, 320, 3), 70, np.uint8)
    cv2.ellipse(frame, (x, 90), (38, 50), 0, 0, 360, (225, 185, 160), -1)
    for side in -1, 1:
        cv2.ellipse(frame, (x + 16 * side, 78), (9, 5), 0, 0, 360, (50, 40, 40), -1)
        cv2.line(frame, (x + 8 * side, 68), (x + 26 * side, 68), (90, 70, 60), 3)
    cv2.ellipse(frame, (x, 100), (7, 3), 0, 0, 360, (150, 110, 100), -1)
    cv2.ellipse(frame, (x, 116), (14, 4), 0, 0, 360, (120, 60, 60), -1)
    return cv2.GaussianBlur(frame, (0, 0), 2)


def write_media(path, sound=None, frames=None, layout="mono", codec="aac", rate=RATE, **options):
    """Write `sound` (`[samples]` or `[channels, samples]`) and RGB `frames` to one file."""
    rotation, mirror = options.pop("rotation", 0), options.pop("mirror", False)
    numbers = options.pop("numbers", None)  # of the frames to keep, for a variable rate
    bit_rate, b_frames = options.pop("bit_rate", None), options.pop("b_frames", 0)
    video_codec, key_interval = options.pop("video_codec", "libx264"), options.pop("keys", 12)
    with av.open(str(path), "w", options=options) as container:
        if frames is not None:
            settings = {"preset": "ultrafast", "g": str(key_interval), "bf": str(b_frames)}
            video = container.add_stream(video_codec, FPS, settings)
            video.height, video.width = frames[0].shape[:2]
            if rotation or mirror:
                video.set_display_rotation(rotation, hflip=mirror)
        if sound is not None:
            audio = container.add_stream(codec, rate, layout=layout)
            if bit_rate:
                audio.bit_rate = bit_rate
        if frames is not None:
            for number in numbers or range(len(frames)):
                picture = av.VideoFrame.from_ndarray(frames[number], "rgb24")
                picture.pts = number
                container.mux(video.encode(picture))
            container.mux(video.encode())
        if sound is not None:
            frame = av.AudioFrame.from_ndarray(np.atleast_2d(sound), "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return path


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path
