# A narrow ECAPA-TDNN for an hour or two of speech, which a CPU trains in minutes. It needs neither
# MUSAN nor RIRS_NOISES. results/README.md says how its settings were chosen.
#
#   samevoice train ecapa_small_corpus --corpus folders --data_folder SPEECH
extends: ecapa_c1024.yaml

number_of_epochs: 80
batch_size: 64
sentence_len: 1.0
lr: 0.005

channels: 128
mfa_channels: 256
res2net_scale: 2
se_channels: 32
global_context: false
stride: 3  # one frame in so many goes on from the first layer

compute_features: !new:samevoice.models.features.MelFeatures
    n_mels: !ref <n_mels>

embedding_model: !new:samevoice.models.ecapa.Ecapa
    input_size: !ref <n_mels>
    channels: !ref <channels>
    mfa_channels: !ref <mfa_channels>
    attention_channels: 64
    lin_neurons: !ref <lin_neurons>
    res2net_scale: !ref <res2net_scale>
    se_channels: !ref <se_channels>
    residuals: !ref <residuals>
    aggregate_layers: !ref <aggregate_layers>
    attention_per_channel: !ref <attention_per_channel>
    global_context: !ref <global_context>
    stride: !ref <stride>

# With few speakers, a softer loss than the paper's carries over better to new ones.
margin: 0.1
margin_ramp: [0, 0.3]
classifier: !name:samevoice.models.heads.AngularMarginHead
    margin: !ref <margin>
    scale: 15

opt_class: !name:samevoice.training.muon.Muon
    lr: !ref <lr>
    weight_decay: 0.5
    momentum: 0.9
classifier_weight_decay: null  # as the encoder's

lr_annealing: !new:samevoice.training.schedules.CosineRate
    max_lr: !ref <lr>
    final_lr: !ref <lr> / 100
    warmup: 0.1

speaker_speeds: [0.8, 0.9, 1.1, 1.2]  # each speed of a speaker counts as another speaker
augment_prob: 0  # above 0, give musan_folder and rir_folder
spec_augment: !new:samevoice.augment.SpecAugment
    max_frames: 10
    max_bands: 20

embedding_speeds: [0.9, 1.0, 1.1]  # an embedding is the mean over these
back_ends: []  # a small corpus has too few speakers for a cohort

demo_settings: {number_of_epochs: 10, test_share: 0.2}
