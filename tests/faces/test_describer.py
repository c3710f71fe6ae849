import io
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from heagg.errors import InputError
from heagg.faces import Describer
from heagg.people import list_photos

CLEAN = np.random.default_rng(0).normal(size=128)
CLEAN /= np.linalg.norm(CLEAN)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "array",
    [
        CLEAN.astype(np.float16),
        CLEAN.astype(">f4"),
        CLEAN[None] * 37,
        CLEAN * 1e300,
        CLEAN * 1e-300,
        (CLEAN * 1e5).astype(np.int32),
    ],
)
def test_a_descriptor_of_any_type_or_scale_gives_the_clean_one(describe, tmp_path, array):
    (tmp_path / "a.NPY").write_bytes(npy(array))
    for source in (array, npy(array), tmp_path / "a.NPY"):
        descriptor = describe(source)
        assert descriptor.dtype == np.float32
        np.testing.assert_allclose(descriptor / np.linalg.norm(descriptor), CLEAN, atol=2e-4)


def test_a_descriptor_keeps_its_length(describe, portrait):
    assert np.linalg.norm(describe(CLEAN * 7)) == pytest.approx(7)
    assert 9 < np.linalg.norm(describe(portrait)) < 16


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.ones(512)), "length 128"),
        (npy(np.ones((2, 64))), "shape (2, 64)"),
        (npy(np.full(128, np.nan)), "NaN"),
        (npy(np.full(128, np.inf)), "infinite"),
        (npy(np.zeros(128)), "all zeros"),
        (npy(CLEAN * 1j), "not real numbers"),
        (npy(CLEAN.astype(object)), "pickled"),
        (pickle.dumps(CLEAN), "pickled"),
        (npy(CLEAN)[:-8], "truncated"),
        (npy(CLEAN)[:30], "damaged"),
        (npy(CLEAN).replace(b"(128,), }" + b" " * 9, b"(128000000000,), }"), "truncated"),
        (npy(np.ones((2000, 128))), "too many for one descriptor"),
        (b"", "is empty"),
    ],
    ids=range(13),
)
def test_a_bad_descriptor_file_is_named_with_its_cause(refusal, tmp_path, content, cause):
    (tmp_path / "a.npy").write_bytes(content)
    message = refusal(tmp_path / "a.npy")
    assert message.startswith(f"{tmp_path / 'a.npy'} ")
    assert cause in message


def test_a_descriptor_cannot_be_aligned():
    with pytest.raises(InputError, match="where a photo is needed"):
        Describer().align(CLEAN)


def test_descriptors_need_no_image_or_network_library():
    script = (
        "import sys, numpy, heagg.faces; heagg.faces.Describer().describe_all([numpy.ones(128)]);"
        "print({'cv2', 'onnx', 'onnxruntime', 'PIL', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_batch_keeps_its_order_and_its_errors(describe, faces):
    photos = list_photos([faces / "strangers"])[:8]
    sources = [*photos[:6], CLEAN, "missing.jpg", *photos[6:]]
    steps = []
    results = Describer().describe_all(sources, lambda *step: steps.append(step))
    assert str(results.pop(7)) == f"{sources.pop(7)} does not exist"
    np.testing.assert_array_equal(results, [describe(source) for source in sources])
    assert steps == [(done, 10) for done in range(1, 11)]


def test_threads_share_a_describer(describe, portrait, other):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(describe, [portrait, other] * 6))
    np.testing.assert_array_equal(results, [describe(portrait), describe(other)] * 6)


@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods()[:2])
def test_processes_share_a_describer_that_has_been_used(describe, portrait_path, start):
    expected = describe(portrait_path)
    with multiprocessing.get_context(start).Pool(1) as pool:
        results = pool.apply_async(Describer().describe_all, ([portrait_path] * 2,)).get(120)
    np.testing.assert_array_equal(results, [expected] * 2)
