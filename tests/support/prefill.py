"""The cases of gdn_prefill_channelwise that both its host and its GPU tests use."""

OPERATOR = "gdn_prefill_channelwise"
DTYPES = ["fp32", "bf16"]
SMALL = {"batch": 2, "heads": 3, "dk": 5, "dv": 6}
# ExecuTorch's gate for short prompts.
STRICT = {"rtol": 1e-5, "atol": 1e-5}


def constant(decay: float) -> dict[str, float]:
    return {"decay_min": decay, "decay_max": decay}


# Over a chunk, 0.083 and 0.081 lie either side of exp(-80), and 1 / 0.06 overflows fp32.
HARD_DECAYS = [
    *(constant(decay) for decay in (1e-12, 0, 1, 0.083, 0.081, 0.06)),
    {"decay_min": 0.95},
    {"decay_min": 0.95, "outlier_decay": 1e-12},
    {"decay_min": 0.95, "outlier_decay": 0},
]
