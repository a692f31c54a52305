"""spark-submit jobs/history.py [options]: the same as `rankspark history`."""

from rankspark.cli.main import main

if __name__ == "__main__":
    main("history")
