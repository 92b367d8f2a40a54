"""Views rendered for the terminal, and as Markdown, CSV and JSON."""
