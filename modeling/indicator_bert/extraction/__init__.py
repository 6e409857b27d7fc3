"""Relation extraction from documents."""
