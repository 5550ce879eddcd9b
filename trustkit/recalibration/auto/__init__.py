"""`method="auto"`: Gaussian processes, added one at a time. Bands borrow its terms.

Its constants are those that it was released with, and its results must stay as they are.
"""
