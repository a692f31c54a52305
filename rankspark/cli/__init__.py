"""The command line, which spark-submit reaches through jobs/."""
