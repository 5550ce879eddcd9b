"""Kernel statistics of local calibration: ELCE, its tests, and the low-rank kernels behind them."""
