"""The remote code that is saved with a checkpoint: flat modules that import nothing else from this package."""
