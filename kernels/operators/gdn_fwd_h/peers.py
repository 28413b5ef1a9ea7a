"""Other libraries' gdn_fwd_h."""

import math
from collections.abc import Callable

import torch

import kbench
from kbench.peer_tuning import tune_for


@kbench.peer("gdn_fwd_h", "fla", requires=["fla"], setup=True)
def fla(
    k: torch.Tensor, w: torch.Tensor, u: torch.Tensor, g: torch.Tensor, chunk: int
) -> Callable[[], torch.Tensor]:
    from fla.ops.common import chunk_delta_h

    tune_for(chunk_delta_h.chunk_gated_delta_rule_fwd_kernel_h_blockdim64, tuple(u.shape))
    # Later releases take their log decays in base 2.
    decays = g / math.log(2) if hasattr(chunk_delta_h, "exp2") else g

    def launch() -> torch.Tensor:
        h: torch.Tensor = chunk_delta_h.chunk_gated_delta_rule_fwd_h(
            k, w, u, g=decays, chunk_size=chunk, save_new_value=False
        )[0]
        return h

    return launch
