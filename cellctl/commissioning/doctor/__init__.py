"""What `cellctl doctor` does."""
