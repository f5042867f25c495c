import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from neurosep.errors import InputError
from neurosep.files.arrays.archives import read_array
from neurosep.files.inputs import InputFile
from tests.support import research_data

ROWS = np.arange(30.0).reshape(3, 10) ** 2


def read(text):
    return read_array(InputFile.parse(str(text)))


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_the_only_array_needs_no_path_and_brings_its_rate():
    np.savez_compressed("h.npz", recon=ROWS, rate=64)
    savemat("h.mat", {"out": {"recon": ROWS, "Fs": 64, "note": "pilot"}})
    with h5py.File("h.hdf5", "w") as file:
        file["s1/recon"], file["s1"].attrs["sfreq"] = ROWS, 64
    for name in ("h.npz", "h.npz::recon", "h.mat", "h.mat::out/recon", "h.hdf5", "h.hdf5::/s1"):
        assert np.array_equal(read(name).values, ROWS)
        assert read(name).rate == 64


def test_matlab_7_3_cells_count_from_one_and_are_transposed_back():
    with h5py.File("h.mat", "w", userblock_size=512) as file:
        for number in (1, 2):
            file[f"#refs#/{number}"] = number * ROWS.T
            file[f"#refs#/{number}"].attrs["MATLAB_class"] = np.bytes_("double")
        cells = [[file[f"#refs#/{number}"].ref] for number in (1, 2)]
        file.create_dataset("eeg/data", data=cells, dtype=h5py.ref_dtype)
    assert np.array_equal(read("h.mat::eeg/data/2").values, 2 * ROWS)


def test_both_of_matlabs_formats_give_one_result():
    folder = research_data("formats")
    old, new = (read(folder / f"fieldtrip_CNT_raw_{v}.mat::data/trial/1") for v in ("v7", "v73"))
    assert np.array_equal(old.values, new.values)
    assert np.array_equal(old.times, new.times)
    assert (old.rate, old.names) == (new.rate, new.names)
    assert len(old.names) == len(old.values)


def test_several_candidates_are_listed_as_they_should_be_typed():
    savemat("h.mat", {"a": ROWS, "b": {"c": ROWS}})
    with pytest.raises(InputError, match=r"name one: h\.mat::a, h\.mat::b/c$"):
        read("h.mat")
    with pytest.raises(InputError, match="b has no 'd', but c"):
        read("h.mat::b/d")


@pytest.mark.parametrize("name", ["h.npy", "h.npz", "h.npz::x", "h.pkl"])
def test_pickles_are_never_opened(name):
    np.save("h.npy", np.array([Trap(), Trap()]))
    np.savez("h.npz", x=np.array([Trap(), Trap()]))
    Path("h.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="pickle"):
        read(name)
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", ["h.npy", "h.npz", "h.mat", "h.h5"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_truncated_file_is_refused(name, share):
    np.save("h.npy", ROWS)
    np.savez("h.npz", ROWS)
    savemat("h.mat", {"h": ROWS})
    with h5py.File("h.h5", "w") as file:
        file["h"] = ROWS
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=f"^{name}: "):
        read(name)


def test_a_huge_array_is_refused_from_its_header():
    with h5py.File("h.h5", "w") as file:
        file.create_dataset("h", (10**6, 10**6), "f8", chunks=True)
    with pytest.raises(InputError, match="past the limit"):
        read("h.h5")
