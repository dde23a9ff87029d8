"""Writes what the package `colipri` gives its encoder of each scan to standard output, as raw f32."""

import sys

import colipri

if __name__ == "__main__":
    processor = colipri.get_processor(image_only=True)
    for scan in sys.argv[1:]:
        [image] = processor.process_images(scan)
        sys.stdout.buffer.write(image.data.numpy().astype("<f4").tobytes())
