"""The sections of reports and explorers. `layouts.py` lists those of each kind of result."""
