"""What pondcast knows about ponds. Nothing here does I/O."""
