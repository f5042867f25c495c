"""Connect to a lab's sound devices and LSL streams, and put them all on one clock."""
