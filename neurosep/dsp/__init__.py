"""Sound as arrays: spectrograms, segments, masks and scores."""

import neurosep.compiling  # noqa: F401  librosa cannot load without a cache
