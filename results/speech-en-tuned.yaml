# ecapa_c512_tuned, cut to a length that two cores can train. See README.md in this folder.
extends: ecapa_c512_tuned.yaml

corpus: kaldi
number_of_epochs: 32
batch_size: 32
sentence_len: 1.0
lr: 0.002
augment_prob: 0.15
second_stage:
    number_of_epochs: 1
    sentence_len: 3.0
    margin: 0.5
    margin_ramp: null
    lr: 5.0e-5
    average_last_epochs: 1
cohort_size: 20
