"""Provide the shared signal processing, such as the STFT, filters, mel bands and segmentation."""
