"""The least that a cold verification could do: import, and run each face network once.

Arguments: a photo, the detector, the descriptor network, and further libraries to import.
"""

import importlib
import sys

import numpy as np
import onnxruntime
from PIL import Image

photo, detector, descriptor, *libraries = sys.argv[1:]
for library in libraries:
    importlib.import_module(library)

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
image = Image.open(photo).convert("RGB")
for path, side in (detector, 256), (descriptor, 112):
    network = onnxruntime.InferenceSession(path, options)
    batch = np.asarray(image.resize((side, side)), np.float32).transpose(2, 0, 1)[None]
    outputs = network.run(None, {network.get_inputs()[0].name: batch})
print(outputs[0].size)
