"""Readers for the supported file layouts, one module each."""
