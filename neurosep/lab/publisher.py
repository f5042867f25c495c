"""A session publishes its steering as a stream, for other programs to record or show."""

import uuid
from collections.abc import Sequence

import numpy as np
import pylsl

from neurosep.arrays import Floats
from neurosep.lab.streams import lsl_ahead


class Publisher:
    """A Publisher sends each source's probability on the LSL stream called `neurosep`."""

    def __init__(self, names: Sequence[str]) -> None:
        # With a shared id, a recorder would carry on with another session's stream.
        self.source_id = f"neurosep-{uuid.uuid4().hex}"
        info = pylsl.StreamInfo("neurosep", "Attention", len(names), source_id=self.source_id)
        info.set_channel_labels(list(names))
        self._outlet = pylsl.StreamOutlet(info)
        self._channels = len(names)

    def push(self, probabilities: Floats, when: float) -> None:
        """Send (sources,) probabilities, stamped with the time `when` by `time.perf_counter`.

        Sources that have not been found get 0.
        """
        sample = np.pad(probabilities, (0, self._channels - len(probabilities)))
        self._outlet.push_sample(sample.tolist(), when + lsl_ahead())
