"""Views rendered as HTML pages."""
