"""Write a lossless noise image, and its centre as OpenCV scales it: IMAGE RAW SIDE PERCENT INTERPOLATION."""

import sys
from pathlib import Path

import cv2
import numpy as np

image_path, raw_path, side, percent, interpolation = sys.argv[1:]
side = int(side)
image = np.random.default_rng(1).integers(0, 256, (120, 180, 3), dtype=np.uint8)
Path(image_path).write_bytes(cv2.imencode(".png", image)[1].tobytes())

height = int(100 * side / float(percent))
width = height * 3 // 2
scaled = cv2.resize(image, (width, height), interpolation=getattr(cv2, interpolation))
top = (height - side) // 2
left = (width - side) // 2
Path(raw_path).write_bytes(scaled[top : top + side, left : left + side, ::-1].tobytes())
