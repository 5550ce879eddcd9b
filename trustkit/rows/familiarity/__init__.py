"""How unlike the known rows a new row is. Begin at `Familiarity`, in `novelty`.

| Module | A row is novel if |
|---|---|
| `values` | a value lies beyond or between the known ones, or is an unseen category or gap |
| `pairs` | two of its values are common, but never came together |
| `neighbours` | its nearest known row is further away than those of known rows are |

A *novelty* runs from 0, for a row like the known ones, to 1, for an unknown one. Each check sets
its limit by leaving out one unit of the known rows at a time, so that about 99% of fresh rows from
the same source stay within it. This follows the area of applicability of Meyer and Pebesma (2021).
"""
