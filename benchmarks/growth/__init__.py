"""Every feature by every way in, at a usual size and at ten times that."""
