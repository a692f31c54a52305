"""spark-submit jobs/predict.py [options]: the same as `rankspark predict`."""

from rankspark.cli.main import main

if __name__ == "__main__":
    main("predict")
