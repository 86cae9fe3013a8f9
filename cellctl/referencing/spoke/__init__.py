"""Spoke: from a rough circle to a measured edge. `outermost` and `holes` are its entrances."""
