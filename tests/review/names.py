CONFIG = {"detectors": {"hsv": {"feature": "hsv"}, "mfcc": {"feature": "mfcc"}}, "fusion": "mean"}
HOSTILE = "=&lt;b&gt; 'é'.tiff"
