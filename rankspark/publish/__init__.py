"""The --output folder: whole runs, and a pointer to the latest."""
