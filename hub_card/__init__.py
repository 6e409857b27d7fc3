"""The model card, the endpoint handler and the upload to the Hub."""
