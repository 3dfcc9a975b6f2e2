"""The papers' experiments and a settings search: variants by seeds, with statistics and plots."""

import lazy_loader

# The command line lists the catalog in its help, which must not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
