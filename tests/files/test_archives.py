import pickle
import struct
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from neurosep.errors import InputError
from neurosep.files.arrays.archives import read_array
from neurosep.files.inputs import InputFile, describe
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
    with pytest.raises(InputError, match=r"Name one of these: h\.mat::a, h\.mat::b/c\.$"):
        read("h.mat")
    with pytest.raises(InputError, match="no entry 'd' in b, which holds c"):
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


@pytest.mark.parametrize(
    ("holder", "name", "value"),
    [
        ("eeg/data", "fs", 64),
        ("eeg/data", "Sampling Rate", "64 Hz"),
        ("eeg/data", "frame_rate", [64.0]),
        ("/", "sfreq", np.bytes_("64")),
        ("eeg/info", "srate", 64),
        ("eeg/starting_time", "rate", 64),
    ],
)
def test_a_rate_may_be_an_attribute(holder, name, value):
    with h5py.File("h.h5", "w") as file:
        file["eeg/data"], file["eeg/starting_time"] = ROWS, 0.0
        file.create_group("eeg/info")
        file[holder].attrs[name] = value
    assert read("h.h5").rate == 64


def test_the_datasets_own_attributes_come_first():
    with h5py.File("h.h5", "w") as file:
        file["h"], file.attrs["fs"] = ROWS, 44_100
        file["h"].attrs.update(fs=64, channels=["Fz", "Cz", "Öz"])
    assert read("h.h5")[1:3] == (64, ["Fz", "Cz", "Öz"])


def test_of_two_rates_the_arrays_own_is_taken_or_else_neither():
    np.savez("h.npz", sr=44_100, fs=64, env=ROWS, env_fs=32, other=ROWS)
    assert read("h.npz::env").rate == 32
    with pytest.raises(InputError, match="sr and fs differ"):
        read("h.npz::other")


def test_matlab_7_3_has_char_matrices_logicals_and_objects():
    letters = np.array(["Fz ", "FCz", "AUX"]).view(np.uint32).reshape(3, 3).astype(np.uint16)
    variables = {"on": (ROWS > 9, "logical"), "label": (letters, "char"), "who": (ROWS, "string")}
    with h5py.File("h.mat", "w", userblock_size=512) as file:
        for name, (values, kind) in variables.items():
            file[name] = values.T.astype(np.uint16)
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        file["who"].attrs["MATLAB_object_decode"] = 3
    stored = read("h.mat")
    assert (stored.names, stored.values.dtype) == (["Fz", "FCz", "AUX"], bool)


def test_matlabs_classes_keep_their_values():
    savemat("h.mat", {"on": ROWS > 9, "few": csc_array(ROWS), "wave": ROWS * 1j})
    assert read("h.mat::on").values.dtype == bool
    assert np.array_equal(read("h.mat::few").values, ROWS)
    assert np.array_equal(read("h.mat::wave").values, ROWS * 1j)


def test_a_matlab_object_is_a_fault_only_where_it_is_needed():
    def tagged(kind, *parts):
        content = b"".join(parts)
        return struct.pack("<2I", kind, len(content)) + content + bytes(-len(content) % 8)

    savemat("h.mat", {"h": ROWS})
    one_number = Path("h.mat").read_bytes()[128:]
    with Path("h.mat").open("ab") as file:
        for name in (b"labels", b"when"):
            texts = [tagged(1, text) for text in (name, b"MCOS", b"categorical")]
            file.write(tagged(14, tagged(6, struct.pack("<Q", 17)), *texts, one_number))
    assert np.array_equal(read("h.mat").values, ROWS)
    with pytest.raises(InputError, match="only MATLAB can read this"):
        read("h.mat::when")
    with pytest.raises(InputError, match="cellstr"):
        read_array(InputFile(Path("h.mat")), "EEG channels")


def write_pointer(kind):
    """data/h.h5, whose values are in data/far."""
    Path("data").mkdir()
    with h5py.File("data/near.h5", "w") as file:
        file["h"] = h5py.ExternalLink("far", "h")
    with h5py.File("data/h.h5", "w") as file:
        if kind == "link":
            file["h"] = h5py.ExternalLink("near.h5", "h")
            file["itself"] = h5py.ExternalLink("h.h5", "/")
        elif kind == "virtual":
            layout = h5py.VirtualLayout(ROWS.shape, float)
            layout[:] = h5py.VirtualSource("far", "h", ROWS.shape)
            file.create_virtual_dataset("h", layout)
        else:
            file.create_dataset("h", ROWS.shape, float, external=[("data/far", 0, ROWS.nbytes)])


@pytest.mark.parametrize("kind", ["link", "virtual", "raw"])
def test_what_an_hdf5_file_points_to_is_hashed_and_must_be_there(kind):
    write_pointer(kind)
    hashes = []
    for values in (ROWS, ROWS, ROWS + 1):
        if kind == "raw":
            values.tofile("data/far")
        else:
            with h5py.File("data/far", "w") as file:
                file["h"] = values
        assert np.array_equal(read("data/h.h5::h").values, values)
        hashes.append(describe(InputFile(Path("data/h.h5")))["sha256"])
    assert hashes[0] == hashes[1] != hashes[2]
    Path("data/far").unlink()
    with pytest.raises(InputError, match=r"missing|no numeric array"):
        read("data/h.h5::h")


def test_hashing_another_file_loads_no_numpy():
    np.save("h.npy", ROWS)
    script = "from neurosep.files.inputs import *; import sys; describe(InputFile.parse('h.npy'))"
    subprocess.run(
        [sys.executable, "-c", f"{script}; assert 'numpy' not in sys.modules"], check=True
    )
