import numpy as np
import pytest

from heagg.errors import BadFilesError, InputError
from heagg.faces import DEFAULT_DESCRIPTOR, Describer, DescriptorSet, load_people

ARRAYS = {"descriptors": np.eye(3, 128), "person": np.array(["Zoë", "Zoë", "007"])}


def test_a_set_survives_saving(tmp_path):
    people = DescriptorSet(*ARRAYS.values(), np.array(list("abc")), "f" * 64, np.arange(3) == 2)
    people.save(tmp_path / "people")
    loaded = DescriptorSet.load(tmp_path / "people")
    for name in ("descriptors", "person", "photo", "descriptor_sha256", "test"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(people, name))
    assert loaded.select(loaded.test).person.tolist() == ["007"]


def test_a_set_keeps_the_lengths_that_the_network_gave(tmp_path):
    np.savez(tmp_path / "set.npz", **ARRAYS | {"descriptors": np.diag([12, 7, 1])})
    DescriptorSet.load(tmp_path / "set.npz").select(np.array([1, 0])).save(tmp_path / "part")
    loaded = DescriptorSet.load(tmp_path / "part")
    assert loaded.raw.tolist() == [[0, 7, 0], [12, 0, 0]]
    assert loaded.descriptors.tolist() == [[0, 1, 0], [1, 0, 0]]


def test_the_lfw_file_loads_as_it_is(shared_data):
    people = load_people(shared_data / "lfw.npz", Describer())
    assert (len(people), people.descriptors.dtype) == (13_233, np.float32)
    assert people.descriptor_sha256 == DEFAULT_DESCRIPTOR.sha256
    assert len(set(people.person[people.test])) == 2_870


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"person": np.array(["a", "b"])}, "person has shape"),
        ({"person": np.array(["a", "b", None])}, "pickle"),
        ({"descriptors": np.ones(3)}, "one row for each photo"),
        ({"descriptors": np.diag([1, 1, np.nan])}, "row 2"),
        ({"test": np.array([True, False, False])}, "Zoë has photos both"),
        ({"test": np.array(["no", "no", "yes"])}, "true or false"),
        ({"descriptor_sha256": "f" * 64}, "network ffffffffffff"),
        ({"descriptors": np.eye(3)}, "3 values"),
    ],
)
def test_a_bad_set_is_named_with_its_cause(tmp_path, change, cause):
    np.savez(tmp_path / "set.npz", **ARRAYS | change)
    with pytest.raises(InputError, match=rf"set\.npz.*{cause}"):
        load_people(tmp_path / "set.npz", Describer())


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "set.npz").write_text("text")
    with pytest.raises(InputError, match="not a usable descriptor set"):
        load_people(tmp_path / "set.npz")


def test_a_folder_is_described_and_its_bad_files_are_listed(tmp_path):
    (tmp_path / "ada").mkdir()
    (tmp_path / "ada" / "2.npy").touch()
    with pytest.raises(BadFilesError, match=r"2\.npy is empty"):
        load_people(tmp_path)
    np.save(tmp_path / "ada" / "1.npy", np.ones(128))
    people = load_people(tmp_path)
    assert (people.person.tolist(), people.photo.tolist()) == (["ada"], ["1.npy"])
    assert [str(error) for error in people.skipped] == [f"{tmp_path / 'ada' / '2.npy'} is empty"]
