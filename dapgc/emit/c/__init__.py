"""What only C needs."""
