"""Every feature at a usual size, and at ten and a hundred times that."""
