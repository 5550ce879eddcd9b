"""Whatever a scikit-learn model takes, as a table that a repair can read.

The model's own steps are not used for this. One that saw the outcomes, such as a feature
selection, would pass them on to the repair, which would then learn noise.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline

from trustkit.inputs.arrays import as_table, column_names
from trustkit.support.checks import MAX_CATEGORIES, MAX_COLUMNS, MAX_EMBEDDING_WIDTH

_N_COMPONENTS = 64  # as many directions as an embedding keeps
_MOST_WORDS = 2**14  # columns that are reduced; few of a corpus's common words then share one


def _is_table(X: Any) -> bool:
    """Whether the rows are equally long lists of cells, and not texts, dicts or other objects."""
    if hasattr(X, "shape"):
        return len(X.shape) > 1
    return np.asarray(X, dtype=object).ndim > 1


class InputReader:
    """Learns from the first `X` how to read it, and reads later ones in the same way.

    - A table keeps its columns, and an array of more dimensions is flattened.
    - The keys of dicts become columns.
    - Texts become an embedding of their words. Other objects, such as lists of tokens, are read as
      the text that they print as.
    - An array that is too wide for an embedding is reduced by its truncated SVD.
    """

    def __init__(self, X: Any) -> None:
        self.is_table = _is_table(X)
        self._keys = None if self.is_table else _shared_keys(X)
        self._reducer: _Reducer | None = None
        self._text_readers: dict[int, _TextReader] = {}
        cells = self._cells(X)
        if isinstance(cells, pd.DataFrame):
            for j in range(cells.shape[1]):
                column = cells.iloc[:, j]
                if _is_free_text(column):
                    self._text_readers[j] = _TextReader(column)
        elif cells.shape[1] > MAX_EMBEDDING_WIDTH:
            self._reducer = _Reducer(cells)

    def read(self, X: Any) -> Any:
        """`X` as the `x` of a `LocalRecalibrator`."""
        cells = self._cells(X)
        if self._reducer is not None:
            return {"embedding": self._reducer.reduce(cells)}
        if sparse.issparse(cells):
            return cells.toarray()
        if not self._text_readers:
            return cells
        names = column_names(cells) or [f"x{j + 1}" for j in range(cells.shape[1])]
        table = cells.set_axis([str(name) for name in names], axis=1)
        for j, reader in self._text_readers.items():
            table[table.columns[j]] = list(reader.read(table.iloc[:, j]))
        return table

    def _cells(self, X: Any) -> Any:
        """A DataFrame, or a matrix if `X` is an array of numbers."""
        if self._keys is not None:
            return pd.DataFrame(list(X), columns=self._keys).infer_objects()
        if not self.is_table:
            return pd.Series(list(X)).to_frame("input")
        if sparse.issparse(X):
            return X
        if hasattr(X, "columns"):
            return as_table(X, "X")
        array = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
        array = np.asarray(array).reshape(len(array), -1)
        is_numeric = array.dtype.kind in "biuf"
        return array if is_numeric else as_table(array, "X")


class _Reducer:
    """The truncated SVD of a wide matrix's fullest columns. Of hashed words, most are empty."""

    def __init__(self, matrix: Any) -> None:
        matrix = _without_gaps(matrix)
        n_filled = np.bincount(matrix.indices, minlength=matrix.shape[1])
        n_kept = np.clip(np.count_nonzero(n_filled), _N_COMPONENTS, _MOST_WORDS)
        self._columns = np.argsort(-n_filled, kind="stable")[:n_kept]
        self._svd = TruncatedSVD(_N_COMPONENTS, random_state=0).fit(matrix[:, self._columns])

    def reduce(self, matrix: Any) -> np.ndarray:
        return self._svd.transform(_without_gaps(matrix)[:, self._columns])


class _TextReader:
    """Latent semantic analysis (Deerwester et al. 1990): the truncated SVD of the texts' tf-idf."""

    def __init__(self, texts: pd.Series) -> None:
        words = HashingVectorizer(
            token_pattern=r"\w+", n_features=_MOST_WORDS, alternate_sign=False, norm=None
        )
        self._tfidf = make_pipeline(words, TfidfTransformer())
        self._reducer = _Reducer(self._tfidf.fit_transform(map(str, texts)))

    def read(self, texts: pd.Series) -> np.ndarray:
        return self._reducer.reduce(self._tfidf.transform(map(str, texts)))


def _shared_keys(rows: Any) -> list[Any] | None:
    """All keys of rows that are dicts. None for other rows, or for too many keys to be columns."""
    if not all(isinstance(row, Mapping) for row in rows):
        return None
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return keys if 0 < len(keys) <= MAX_COLUMNS else None


def _is_free_text(column: pd.Series) -> bool:
    """Whether the cells are neither numbers, dates, vectors nor categories that recur."""
    holds_objects = column.dtype.kind in "OU"
    if not holds_objects or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    cells = column.dropna()
    if pd.api.types.infer_dtype(cells) in ("string", "bytes"):
        most_categories = min(len(cells) / 2, MAX_CATEGORIES)
        return cells.nunique() > most_categories
    if all(pd.api.types.is_scalar(cell) for cell in cells):
        return False
    return not _are_vectors(cells)


def _are_vectors(cells: pd.Series) -> bool:
    """Whether all cells are sequences of one length that begin with a number."""
    for cell in cells:
        if not isinstance(cell, list | tuple | np.ndarray):
            return False
        if len(cell) and not pd.api.types.is_number(cell[0]):
            return False
    return cells.map(len).nunique() == 1


def _without_gaps(matrix: Any) -> Any:
    """With zero for NaN, which the SVD does not take."""
    matrix = sparse.csr_array(matrix, dtype=float, copy=True)
    np.nan_to_num(matrix.data, copy=False)
    return matrix
