"""Studies of accuracy and speed. README.md lists them."""
