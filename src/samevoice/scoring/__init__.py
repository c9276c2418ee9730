"""Turn embeddings into scores, and scores into error rates. See `docs/scoring.md`."""

from samevoice.scoring.bootstrap import Speakers, compare
from samevoice.scoring.ladder import climb, score_ladder
from samevoice.scoring.metrics import evaluate
from samevoice.scoring.roc import Roc

__all__ = ["Roc", "Speakers", "climb", "compare", "evaluate", "score_ladder"]
