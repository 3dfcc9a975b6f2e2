import subprocess
import sys

import pytest

SCRIPT = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from erc_graph.features.faces import main_face

def search(delay):
    while delay and "cv2" not in sys.modules:
        time.sleep(0.001)
    time.sleep(delay)
    return main_face(np.zeros((40, 40, 3), np.uint8), True)

assert set(ThreadPoolExecutor(20).map(search, np.arange(20) * 0.005, timeout=60)) == {None}
"""


def test_threads_may_arrive_while_opencv_is_still_loading():
    pytest.importorskip("cv2")
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=120)
