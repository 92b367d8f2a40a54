"""Checking, adjusting and merging bars before they are stored."""
