"""What layers and models ask of the modules inside them."""

import torch
from torch.nn import Module


def has_hooks(module: Module) -> bool:
    """Whether calling the module would run a hook, its own or a global one."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or torch.nn.modules.module._has_any_global_hook()
    )


def reset_children(module: Module) -> None:
    """Call `reset_parameters` on the outermost modules within `module` that have it."""
    for child in module.children():
        if hasattr(child, "reset_parameters"):
            child.reset_parameters()  # type: ignore[operator]
        else:
            reset_children(child)
