"""spark-submit jobs/simulate.py [options]: the same as `rankspark simulate`."""

from rankspark.cli.main import main

if __name__ == "__main__":
    main("simulate")
