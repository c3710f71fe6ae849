"""The PyTorch networks, their training and their export. Needs the `train` extra."""

from importlib.util import find_spec

from heagg.errors import HeaggError

_EXTRA = ("torch", "torchvision", "tensorboard", "safetensors", "onnxscript", "skimage")

if _missing := [name for name in _EXTRA if find_spec(name) is None]:
    raise HeaggError(
        f'training needs {", ".join(_missing)}: in a clone of heagg, run pip install ".[train]"'
    )
