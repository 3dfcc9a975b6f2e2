"""What `forks` starts from: all that training imports, with no kernel run yet."""

import gc
import tempfile

import jobs  # noqa: F401
from toy import QUICK, toy_table

import erc_graph as eg
import erc_graph.ops.numba

with tempfile.TemporaryDirectory() as folder, eg.ops.use_backend("torch"):
    eg.train(toy_table(5), config=QUICK, epochs=1, store=folder)
assert erc_graph.ops.numba.launch._threading_layer() is None
gc.freeze()  # or each fork's first collection would copy every page
