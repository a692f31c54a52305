"""spark-submit jobs/evaluate.py [options]: the same as `rankspark evaluate`."""

from rankspark.cli.main import main

if __name__ == "__main__":
    main("evaluate")
