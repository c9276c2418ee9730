"""The back-end steps in the order in which they run. Each names a subclass of `Step`.

This file imports nothing, so that settings and help texts can list the steps at no cost.
"""

STEPS = {
    "mean": "samevoice.scoring.mean:MeanSubtraction",
    "projection": "samevoice.scoring.projection:LanguageProjection",
    "wccn": "samevoice.scoring.covariance:WithinClassNormalisation",
    "plda": "samevoice.scoring.covariance:Plda",
    "asnorm": "samevoice.scoring.asnorm:AdaptiveNorm",
    "calibration": "samevoice.scoring.calibration:QualityCalibration",
    "language_calibration": "samevoice.scoring.calibration:LanguageCalibration",
}
