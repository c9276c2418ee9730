# ECAPA-TDNN with what today's best recipes add to the paper's.
extends: ecapa_c1024.yaml

speaker_speeds: [0.9, 1.1]  # each speed of a speaker counts as another speaker
margin_ramp: [0.1, 0.4]  # the margin rises from 0 between these shares of the run
average_last_epochs: 5

sub_centres: 3
classifier: !name:samevoice.models.heads.AngularMarginHead
    margin: !ref <margin>
    scale: 30
    sub_centres: !ref <sub_centres>
    top_k: 5
    top_k_margin: 0.06

lr_annealing: !new:samevoice.training.schedules.CosineRate
    max_lr: !ref <lr>
    final_lr: !ref <lr> / 100
    warmup: 0.1

# Large-margin tuning, starting from the average.
second_stage:
    number_of_epochs: 2
    sentence_len: 6.0
    margin: 0.5
    margin_ramp: null
    lr: 5.0e-5
    average_last_epochs: 1

back_ends: [mean, asnorm, calibration]
cohort_size: 300

demo_settings:
    number_of_epochs: 3
    batch_size: 32
    sentence_len: 1.0
    cohort_clips_per_speaker: 3
    test_share: 0.2
    average_last_epochs: 1
    second_stage: {number_of_epochs: 1, margin: 0.3, margin_ramp: null, lr: 5.0e-5}
