"""How an aligned scan differs from its reference."""
