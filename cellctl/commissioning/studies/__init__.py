"""Gauge studies: what `cellctl gauge` does."""
