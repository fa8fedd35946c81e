"""The work of `export_torch`."""
