"""How much data a top K needs: before a log exists, and after a run. Nothing here imports Spark."""
