"""Real sentence embeddings: definitions of nouns from WordNet, encoded by all-MiniLM-L6-v2.

This needs onnxruntime, "tokenizers<1" and huggingface_hub, which trustkit does not, and
Princeton's WordNet 3.0, such as Debian's wordnet-base. Set
WORDNET to the folder that holds data.noun. The vectors are kept in the temporary folder.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
ENCODER = "Xenova/all-MiniLM-L6-v2"
TOPICS = {5: "animal", 8: "body", 13: "food", 20: "plant", 27: "substance"}  # by WordNet's files
_BATCH = 64


def definitions(n_rows=20_000):
    """Each of the `TOPICS` has 5% of the rows, and "other" the rest. The index holds the texts."""
    lines = (WORDNET / "data.noun").read_text().splitlines()
    entries = [line for line in lines if not line.startswith(" ")]
    texts = [line.split(" | ")[1].split(";")[0].strip() for line in entries]
    table = pd.DataFrame({"file": [int(line.split()[1]) for line in entries]}, index=texts)
    table = table[~table.index.duplicated()].sample(frac=1, random_state=0)
    table["topic"] = table.file.map(TOPICS).fillna("other")
    wanted = np.where(table.topic == "other", n_rows - len(TOPICS) * n_rows // 20, n_rows // 20)
    return table[table.groupby("topic").cumcount().to_numpy() < wanted].sample(
        frac=1, random_state=0
    )


def embedded_definitions():
    """The table of `definitions`, and their vectors."""
    table, kept = definitions(), Path(tempfile.gettempdir()) / "trustkit_wordnet_vectors.npy"
    if not kept.exists():
        np.save(kept, encode(table.index.to_numpy()))
    return table, np.load(kept)


def encode(texts):
    """The mean of each text's token vectors, at unit length."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"), options)
    vectors = np.empty((len(texts), 384), np.float32)
    by_length = np.argsort([len(text) for text in texts])  # so that little is padded
    for rows in np.array_split(by_length, -(-len(texts) // _BATCH)):
        tokens = [np.trim_zeros(tokenizer.encode(text).ids) for text in texts[rows]]
        ids = pd.DataFrame(tokens).fillna(0).to_numpy(np.int64)  # 0 pads
        mask = np.sign(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        vectors[rows] = (model.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
