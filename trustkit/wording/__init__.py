"""Dataset in, sentences out."""
