# ECAPA-TDNN on a learned mix of WavLM's layers. WavLM is frozen at first, and then fine-tuned.
extends: ecapa_c512.yaml

pretrained_model: microsoft/wavlm-base-plus  # or any HuBERT or wav2vec 2.0 checkpoint
hidden_size: 768  # the checkpoint's: 768 for base models, 1024 for large ones
freeze_front_end: true

compute_features: !new:samevoice.models.hubert.HubertFeatures
    source: !ref <pretrained_model>
    weighted_layers: true
    freeze: !ref <freeze_front_end>

embedding_model: !new:samevoice.models.ecapa.Ecapa
    input_size: !ref <hidden_size>
    channels: !ref <channels>
    mfa_channels: !ref <mfa_channels>

number_of_epochs: 20
sentence_len: 3.0
spec_augment: null
max_clip_seconds: 30

second_stage: {freeze_front_end: false, number_of_epochs: 5, lr: 5.0e-5}

demo_settings:
    number_of_epochs: 3
    batch_size: 32
    sentence_len: 1.0
    cohort_clips_per_speaker: 3
    test_share: 0.2
    second_stage: {freeze_front_end: false, number_of_epochs: 1, lr: 5.0e-5}
