"""What every layer stands on: estimator base, validation, threads, CPU dispatch."""
