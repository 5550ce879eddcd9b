"""When and where a model went wrong, by a test that may be read after every period.

Begin at `run_monitor` in `variables.py`. docs/monitoring.md states the guarantee.

| Module | Its job |
|---|---|
| `periods` | times into periods, and periods into batches, on each of which one bet is made |
| `history` | the rows in order of time, coded so that later rows change nothing of earlier ones |
| `residuals` | each row's residuals, with ties settled by that row alone |
| `faults` | the ways of being wrong, each with its likelihood ratio |
| `places` | the sets of rows that are watched, each with its share of alpha |
| `noise` | how many independent rows a batch is worth |
| `betting` | the e-values |
| `locating` | since when, and where, a fault holds |
| `alarms` | the watch itself, from one alarm to the next |
"""
