"""From rollouts to figures: scores with intervals, comparisons and calibration."""
