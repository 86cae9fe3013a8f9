"""From a comparison to named defects, by geometry alone."""
