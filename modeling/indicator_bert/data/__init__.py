"""From files and data sets to examples, and from examples to cached features."""
