"""From good scans or a CAD model to a reference."""
