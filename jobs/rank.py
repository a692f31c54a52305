"""spark-submit jobs/rank.py [options]: the same as `rankspark rank`."""

from rankspark.cli.main import main

if __name__ == "__main__":
    main("rank")
