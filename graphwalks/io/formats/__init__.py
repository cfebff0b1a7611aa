"""One module per file format, with its reader and writer. Access them through `io.registry`."""
