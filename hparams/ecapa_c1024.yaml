# ECAPA-TDNN with 1024 channels (14.7M parameters), as in Desplanques, Thienpondt and
# Demuynck (arXiv 2005.07143). docs/methods.md lists where we depart from the paper.
#
#   python train_speaker_embeddings.py hparams/ecapa_c1024.yaml \
#       --data_folder VOXCELEB --musan_folder MUSAN --rir_folder RIRS_NOISES

seed: 1986
output_folder: null  # results/<this file's name>/<seed>

# Data
corpus: voxceleb  # or commonvoice, tidyvoice, kaldi, folders, csv
data_folder: null  # without it, a demo on synthetic speech runs
musan_folder: null  # https://www.openslr.org/17, or none
rir_folder: null  # https://www.openslr.org/28, or none
verification_file: null  # the corpus's own lists; failing those, trials are drawn

# Training. An epoch is one crop of each clip: 61 of them are the paper's 520k steps on VoxCeleb2.
number_of_epochs: 61
batch_size: 128
sentence_len: 2.0  # seconds
lr: 0.001
precision: auto  # bf16 where the hardware has it
ckpt_interval_minutes: 15

# Network
n_mels: 80
channels: 1024
mfa_channels: 1536
lin_neurons: 192
res2net_scale: 8
se_channels: 128
residuals: summed
aggregate_layers: true
attention_per_channel: true
global_context: true

compute_features: !new:samevoice.models.features.MelFeatures
    n_mels: !ref <n_mels>
    n_mfcc: !ref <n_mels>

embedding_model: !new:samevoice.models.ecapa.Ecapa
    input_size: !ref <n_mels>
    channels: !ref <channels>
    mfa_channels: !ref <mfa_channels>
    lin_neurons: !ref <lin_neurons>
    res2net_scale: !ref <res2net_scale>
    se_channels: !ref <se_channels>
    residuals: !ref <residuals>
    aggregate_layers: !ref <aggregate_layers>
    attention_per_channel: !ref <attention_per_channel>
    global_context: !ref <global_context>

# Loss and optimiser. The classifier gets its size from the network and the data.
margin: 0.2
classifier: !name:samevoice.models.heads.AngularMarginHead
    margin: !ref <margin>
    scale: 30

opt_class: !name:torch.optim.Adam
    lr: !ref <lr>
    weight_decay: 2.0e-5
    fused: true
classifier_weight_decay: 2.0e-4

lr_annealing: !new:samevoice.training.schedules.CyclicRate
    base_lr: 1.0e-8
    max_lr: !ref <lr>
    cycle_steps: 130000
    max_cycles: 4

# Augmentation. The paper adds six versions of each clip; we draw one of the seven for each crop.
augment_prob: 0.857
codec_share: 0.3  # of the clips get a compressed copy while packing
augmentations:
    babble: !new:samevoice.augment.AddNoise
        {kind: speech, snr_low: 13, snr_high: 20, sources_low: 3, sources_high: 7}
    noise: !new:samevoice.augment.AddNoise {kind: noise, snr_low: 0, snr_high: 15, weight: 0.5}
    music: !new:samevoice.augment.AddNoise {kind: music, snr_low: 5, snr_high: 15, weight: 0.5}
    reverb: !new:samevoice.augment.AddReverb
    faster: !new:samevoice.augment.Tempo {rate: 1.1}
    slower: !new:samevoice.augment.Tempo {rate: 0.9}
    codec: !new:samevoice.augment.Codec {share: !ref <codec_share>}

spec_augment: !new:samevoice.augment.SpecAugment
    max_frames: 5
    max_bands: 10

# Scoring. Cosine is always reported, then each of these steps.
back_ends: [asnorm]  # any of mean, asnorm, calibration
cohort_size: 1000
p_target: 0.01

# What the demo changes, unless you give the key yourself.
demo_settings:
    number_of_epochs: 3
    batch_size: 32
    sentence_len: 1.0
    cohort_clips_per_speaker: 3
    test_share: 0.2
