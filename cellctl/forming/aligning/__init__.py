"""Where the part lies in a scan."""
