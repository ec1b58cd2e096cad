"""What tables, images and texts share. Nothing here knows a format."""
