"""What a person reads: logs, tables and HTML."""
