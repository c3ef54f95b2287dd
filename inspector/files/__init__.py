"""The file formats: write, read and redact. Nothing here touches the network."""
