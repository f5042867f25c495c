"""Which candidates a side follows, and how surely. Nothing here sees audio."""
