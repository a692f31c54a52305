"""From files in any shape and format to one observations schema."""
