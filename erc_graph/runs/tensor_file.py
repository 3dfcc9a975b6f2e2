"""Writing tensors with no second copy in memory, since an encoder's are gigabytes."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor


def write_tensors(
    tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """Only tied weights are copied, which safetensors would refuse."""
    separate, storages = {}, set()
    for name, tensor in tensors.items():
        storage = tensor.untyped_storage().data_ptr()
        separate[name] = tensor.to("cpu", copy=storage in storages).contiguous()
        storages.add(storage)
    save_file(separate, path, metadata)
