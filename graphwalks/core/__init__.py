"""The base layer: chain representation, errors, random streams and the batch runner."""
