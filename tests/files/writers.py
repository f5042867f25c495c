"""Recordings in labs' formats, written from their specifications, and videos."""

import struct
from pathlib import Path

import av
import numpy as np
from scipy.io import savemat


def write_edf(name, signals, seconds, notes=(), starts=None):
    """`signals` maps labels to whole microvolts, in records of a second that begin at `starts`.

    `notes` are (seconds, bytes). A name that ends in .bdf gives BioSemi's 24 bits.
    """
    width = 3 if name.endswith(".bdf") else 2
    parts = {
        label: np.asarray(values, "<i4").view(np.uint8).reshape(-1, 4)[:, :width]
        for label, values in signals.items()
    }
    kind = "24BIT" if width == 3 else ""
    if notes or starts:
        kind = "EDF+D" if starts else "EDF+C"
        texts = [b"+%g\x14\x14\0" % start for start in starts or range(seconds)]
        texts[0] += b"".join(b"+%g\x14%s\x14\0" % note for note in notes)
        padded = b"".join(text.ljust(120, b"\0") for text in texts)
        parts["EDF Annotations"] = np.frombuffer(padded, np.uint8)
    records = [part.reshape(seconds, -1) for part in parts.values()]
    count = len(parts)
    most = 2 ** (8 * width - 1) - 1
    fields = [("", 160), ("01.01.20", 8), ("00.00.00", 8), (256 * (count + 1), 8), (kind, 44)]
    fields += [(seconds, 8), (1, 8), (count, 4), *((label, 16) for label in parts)]
    for field in [("", 80), ("uV", 8), *[(-most, 8), (most, 8)] * 2, ("", 80)]:
        fields += [field] * count
    fields += [(record.shape[1] // width, 8) for record in records] + [("", 32)] * count
    head = "".join(str(value).ljust(size) for value, size in fields).encode()
    version = b"\xffBIOSEMI" if width == 3 else b"0       "
    Path(name).write_bytes(version + head + np.hstack(records).tobytes())
    return name


def write_eeglab(name, data, names, rate, events, first_time=0.0):
    """`data` is (channels, samples[, epochs]); `events` are (type, latency, duration, epoch)."""

    def structs(rows, *fields):
        return np.array(rows, [(field, object) for field in fields])

    epochs = data.shape[2] if data.ndim == 3 else 1
    content = {
        "data": data.astype(np.float32),
        "nbchan": len(names),
        "pnts": data.shape[1],
        "trials": epochs,
        "srate": float(rate),
        "xmin": first_time,
        "xmax": first_time + (data.shape[1] - 1) / rate,
        "chanlocs": structs([(label,) for label in names], "labels"),
        "event": structs(events, "type", "latency", "duration", "epoch"),
    }
    if epochs > 1:
        own = [(n, kind, 0.0) for n, (kind, *_) in enumerate(events, 1)]
        content["epoch"] = structs(own, "event", "eventtype", "eventlatency")
    savemat(name, {"EEG": content}, appendmat=False)
    return name


def write_brainvision(name, data, names, rate, markers, marker_file="markers.vmrk"):
    """`markers` are (type, description, sample from 0[, date])."""
    data.T.astype("<f4").tofile("samples.eeg")
    lines = ["Brain Vision Data Exchange Header File Version 1.0", "[Common Infos]"]
    lines += ["DataFile=samples.eeg", f"MarkerFile={marker_file}", "DataFormat=BINARY"]
    lines += ["DataOrientation=MULTIPLEXED", f"NumberOfChannels={len(names)}"]
    lines += [f"SamplingInterval={1e6 / rate}", "[Binary Infos]", "BinaryFormat=IEEE_FLOAT_32"]
    lines += ["[Channel Infos]", *(f"Ch{n}={label},,1,uV" for n, label in enumerate(names, 1))]
    Path(name).write_text("\n".join(lines) + "\n")
    lines = ["Brain Vision Data Exchange Marker File, Version 1.0", "[Marker Infos]"]
    for number, (kind, text, at, *date) in enumerate(markers, 1):
        lines.append(",".join([f"Mk{number}={kind},{text},{at + 1},1,0", *date]))
    Path(marker_file).write_text("\n".join(lines) + "\n", "cp1252")
    return name


def write_media(name, sound, rate, codec, picture_seconds=0, tracks=1, lost=(0, 0), title=""):
    """Mono `sound` in each track, without the packets that start within the `lost` seconds."""
    options = {"movflags": "faststart"} if name.endswith((".m4a", ".mp4")) else {}
    with av.open(name, "w", options=options) as file:
        file.metadata["title"] = title
        streams = [file.add_stream(codec, rate=rate, layout="mono") for _ in range(tracks)]
        packets = []
        if picture_seconds:
            picture = file.add_stream("mpeg4", rate=10, width=16, height=16)
            for number in range(10 * picture_seconds):
                still = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
                still.pts = number
                packets += picture.encode(still)
        for stream in streams:
            encoded = []
            for start in range(0, len(sound), 1000):
                part = sound[None, start : start + 1000].astype(np.float32)
                frame = av.AudioFrame.from_ndarray(part, "flt", "mono")
                frame.rate, frame.pts = rate, start
                encoded += stream.encode(frame)
            encoded += stream.encode(None)
            packets += [p for p in encoded if not lost[0] < (p.pts or 0) / rate < lost[1]]
        file.mux(packets)
    return name


def _xdf_chunk(tag, stream, content):
    body = struct.pack("<HI", tag, stream) + content
    return struct.pack("<BI", 4, len(body)) + body


def xdf_stream(number, name, kind, rate, labels, stamps, values, offset):
    """Its own clock is `offset` seconds behind the recorder's."""
    channels = "".join(f"<channel><label>{label}</label></channel>" for label in labels)
    header = (
        f"<info><name>{name}</name><type>{kind}</type><channel_count>{len(labels)}</channel_count>"
        f"<nominal_srate>{rate}</nominal_srate><desc><channels>{channels}</channels></desc>"
        f"<channel_format>{'float32' if rate else 'string'}</channel_format></info>"
    )
    samples = struct.pack("<BI", 4, len(stamps))
    for stamp, value in zip(stamps, values, strict=True):
        text = b"" if rate else struct.pack("<BB", 1, len(value)) + value.encode()
        samples += struct.pack("<Bd", 8, stamp - offset) + (text or np.float32(value).tobytes())
    offsets = [
        _xdf_chunk(4, number, struct.pack("<dd", at - offset, offset)) for at in (500, 530, 560)
    ]
    return (
        _xdf_chunk(2, number, header.encode()) + _xdf_chunk(3, number, samples) + b"".join(offsets)
    )


def write_xdf(name, *streams):
    start = b"XDF:" + struct.pack("<BIH", 4, 2 + 35, 1) + b"<info><version>1.0</version></info>"
    Path(name).write_bytes(start + b"".join(streams))
    return name
