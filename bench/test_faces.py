"""Photo → descriptor on a 12-megapixel JPEG, beside plain use of the same two networks."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from heagg.faces import Describer
from heagg.faces.networks.model_files import SFACE, YUNET, read_model

PORTRAIT = Path(__file__).parents[2] / "shared/data/faces/members/Al_Gore/Al_Gore_0002.jpg"
TEMPLATE = np.array(
    [(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)], np.float32
)


@pytest.fixture(scope="module", params=[2500, 750, 375], ids=["near", "far", "distant"])
def photo(request, tmp_path_factory):
    """A face of about 1,200, 360 or 180 pixels, and enough grain for a phone photo's file size."""
    if not PORTRAIT.exists():
        pytest.skip("needs the LFW samples in ../shared/data")
    canvas = Image.new("RGB", (4000, 3000), "grey")
    canvas.paste(Image.open(PORTRAIT).resize((request.param,) * 2), (700, 250))
    grain = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1)).astype(np.float32)
    path = tmp_path_factory.mktemp("faces") / "photo.jpg"
    Image.fromarray((np.asarray(canvas) + grain).clip(0, 255).astype(np.uint8)).save(
        path, quality=90
    )
    return path


def plain(detect_at):
    """OpenCV decodes, detects and warps, and ONNX Runtime describes, each on one thread."""
    cv2.setNumThreads(1)
    weights = np.frombuffer(read_model(YUNET), np.uint8)
    detector = cv2.FaceDetectorYN.create("onnx", weights, np.empty(0, np.uint8), (320, 320), 0.6)
    model = onnx.load_from_string(read_model(SFACE))
    del model.graph.input[1:]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    network = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def describe(path):
        image = cv2.imread(str(path))
        scale = detect_at / max(image.shape)
        small = cv2.resize(image, None, fx=scale, fy=scale)
        detector.setInputSize(small.shape[1::-1])
        face = max(detector.detect(small)[1], key=lambda face: face[2])
        warp, _ = cv2.estimateAffinePartial2D(
            face[4:14].reshape(5, 2) / scale, TEMPLATE, ransacReprojThreshold=100
        )
        batch = cv2.dnn.blobFromImage(cv2.warpAffine(image, warp, (112, 112)), swapRB=True)
        descriptor = network.run(None, {"data": batch})[0][0]
        return descriptor / np.linalg.norm(descriptor)

    return describe


WAYS = {"heagg": lambda: Describer().describe, "plain": lambda: plain(detect_at=640)}


@pytest.mark.parametrize("way", WAYS)
def test_photo_to_descriptor(benchmark, request, photo, way):
    benchmark.group = f"12-megapixel photo, {request.node.callspec.id.split('-')[0]}"
    benchmark.extra_info["file_bytes"] = photo.stat().st_size
    descriptor = benchmark.pedantic(WAYS[way](), (photo,), rounds=15, warmup_rounds=1)
    assert descriptor @ (ours := Describer().describe(PORTRAIT)) > 0.8 * np.linalg.norm(ours)
