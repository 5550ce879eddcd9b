"""Bokeh figures as one PNG: what a notebook keeps when it is saved.

Bokeh can draw only in a browser, which a kernel may not have. So Matplotlib draws the same models.
"""
