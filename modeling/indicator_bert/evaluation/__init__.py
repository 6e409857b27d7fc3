"""Scores, confidence intervals, calibration and reports."""
