"""`score --back_end`: a back end that an audit saved, applied to other speakers' trials."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from samevoice.embeddings import Embeddings
from samevoice.errors import UserError, some_of
from samevoice.scoring.back_end import BackEnd
from samevoice.scoring.ladder import Ladder
from samevoice.scoring.metrics import Result
from samevoice.trials import Trials

logger = logging.getLogger(__name__)

ADAPTED = "adapted"


@dataclass(frozen=True)
class SavedBackEnd:
    back_end: BackEnd
    embeddings: Embeddings
    speakers_checked: bool

    @classmethod
    def read(cls, path: Path, embeddings: Embeddings, speakers_are_new: bool) -> "SavedBackEnd":
        """Refuses another model's embeddings, and speakers whom it was fitted on."""
        back_end = BackEnd.read(path)
        back_end.require_model(embeddings.model, embeddings.vectors.shape[1], path)
        named = embeddings.clips.get_column("spk_id", default=None)
        met = [] if named is None else back_end.fitted_on(named.drop_nulls())
        if met and not speakers_are_new:
            raise UserError(
                f"{path} was fitted on speakers who are being scored ({some_of(met)}), which would "
                "flatter the result; its audit has their cross-fitted figures. If these are other "
                "people under the same names, give --speakers_are_new."
            )
        are_known = embeddings.column("spk_id") is not None
        if not are_known and not speakers_are_new:
            logger.warning(
                "Without --manifest, nothing shows that %s was fitted on other speakers.", path
            )
        return cls(back_end, embeddings, are_known and not met)

    def on_top_of(self, ladder: Ladder, trials: Trials) -> Ladder:
        """The embeddings have a row for each of `trials.ids`."""
        scores = self.back_end.scorer.scores(self.embeddings.vectors, trials.enrol, trials.test)
        return replace(ladder, scores=ladder.scores | {ADAPTED: scores})

    def with_decisions(
        self, results: dict[str, Result], ladder: Ladder, trials: Trials
    ) -> dict[str, Result]:
        """Show, and add to the results, what the saved threshold does to these trials."""
        title, threshold = self.back_end.title, self.back_end.threshold
        logger.info("The scores are by %s. The threshold is %.3f.", title, threshold)
        if trials.labels is None:
            return results
        accepted = ladder.scores[ADAPTED] >= threshold
        miss, false_alarm = (~accepted)[trials.labels].mean(), accepted[~trials.labels].mean()
        logger.info(
            "It gives %.2f%% misses and %.2f%% false alarms.", 100 * miss, 100 * false_alarm
        )
        decisions = {
            "steps": list(self.back_end.steps),
            "threshold": threshold,
            "miss": float(miss),
            "false_alarm": float(false_alarm),
            "speakers_checked": self.speakers_checked,
        }
        return results | {ADAPTED: results[ADAPTED] | decisions}
