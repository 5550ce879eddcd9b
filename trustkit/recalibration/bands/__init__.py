"""How far the true bias could lie from the estimated one.

A fitted correction holds only the terms that the data demanded, so its own posterior would give a
band of width zero to a group of eleven rows that it had no reason to correct. The band comes from a
wider model, in which each column, and all columns together, may hide a further fault.

Every method gets its band in the same way. The learner's correction is the *centre*. The wider
model is a Gaussian process for what the centre has left uncorrected, and its posterior is found by
one step of Fisher scoring. `fitting.py` computes that, and `band.py` turns it into limits.
"""
