"""From media files to scores: extraction, training, detection and evaluation."""
