"""What a project keeps on disk, and what of it is out of date."""
