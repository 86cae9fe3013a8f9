"""The network's second opinion."""
