"""What training gives and a file stores: detectors, their fusion and the segmenter."""
