"""Loading, exporting and running a trained model."""
