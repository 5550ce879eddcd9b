"""A repair that keeps learning. Begin at `Updates.after`; docs/updating.md has the method.

| Module | Its job |
|---|---|
| `updates` | the steps of one update, in order |
| `experts` | the candidate corrections, and the pool of them that is applied |
| `stages` | the fitted corrections, on which the experts build |
| `tracking` | the recent shift and spread |
| `shares` | the experts' weights, from their recent loss |
| `refitting`, `change_point`, `wandering` | when the learner runs again, and on which rows |
| `cuts` | the cuts of intervals and sets, which follow their misses |
| `memory`, `repeats` | the latest rows; the fingerprints by which a row is known again |
| `history` | how each update's rows were predicted |
"""
