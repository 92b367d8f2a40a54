"""What the owner does beside the service: set up, check, back up and step in."""
