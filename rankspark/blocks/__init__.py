"""From observations to blocks. What runs on executors here needs only NumPy, SciPy and PyArrow."""
