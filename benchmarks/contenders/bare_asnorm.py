"""The arithmetic of AS-norm and nothing else: the matrix product and the partition."""

import time

import numpy as np

from benchmarks.measuring import as_contender


def main(embeddings: str, cohort: str, top_k: int) -> dict:
    vectors, impostors = (np.load(path)["embeddings"] for path in (embeddings, cohort))
    began = time.perf_counter()
    for start in range(0, len(vectors), 1024):
        (vectors[start : start + 1024] @ impostors.T).partition(-top_k, axis=1)
    return {"arithmetic": time.perf_counter() - began}


if __name__ == "__main__":
    as_contender(main)
