# Every block as SpeechBrain's own classes, in the form that its VoxCeleb recipes use.
# Any one of them can be copied alone into a file that extends ecapa_c512.
extends: ecapa_c512.yaml

# Sized for minutes of training on some 1,200 clips. SpeechBrain's own recipe has 1024 channels,
# 10 epochs, 3 s crops, lr 0.001 and step_size 65000.
channels: 64
number_of_epochs: 6
batch_size: 32
sentence_len: 2.0
lr: 0.003
step_size: 115  # steps up to the highest rate: half the run
max_grad_norm: 5.0
classifier_weight_decay: null
spec_augment: null

compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: !ref <n_mels>

mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: false

embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: !ref <n_mels>
    channels: [!ref <channels>, !ref <channels>, !ref <channels>, !ref <channels>, !ref <channels> * 3]
    lin_neurons: !ref <lin_neurons>

classifier: !new:speechbrain.lobes.models.ECAPA_TDNN.Classifier
    input_size: !ref <lin_neurons>
    out_neurons: !ref <out_n_neurons>  # counted in the data

compute_cost: !new:speechbrain.nnet.losses.LogSoftmaxWrapper
    loss_fn: !new:speechbrain.nnet.losses.AdditiveAngularMargin
        margin: !ref <margin>
        scale: 30

opt_class: !name:torch.optim.Adam
    lr: !ref <lr>
    weight_decay: 2.0e-6

lr_annealing: !new:speechbrain.nnet.schedulers.CyclicLRScheduler
    base_lr: 1.0e-8
    max_lr: !ref <lr>
    step_size: !ref <step_size>

# Each batch, and four changed copies of it.
wav_augment: !new:speechbrain.augment.augmenter.Augmenter
    parallel_augment: true
    concat_original: true
    min_augmentations: 4
    max_augmentations: 4
    augmentations:
        - !new:speechbrain.augment.time_domain.AddNoise
            csv_file: !ref <noise_annotation>  # the noises of musan_folder
            snr_low: 0
            snr_high: 15
        - !new:speechbrain.augment.time_domain.AddReverb
            csv_file: !ref <rir_annotation>  # the responses of rir_folder
        - !new:speechbrain.augment.time_domain.DropFreq
        - !new:speechbrain.augment.time_domain.DropChunk
            drop_length_low: 1000
            drop_length_high: 2000
            drop_count_high: 5

demo_settings: {number_of_epochs: 3, sentence_len: 1.0, step_size: 20, test_share: 0.2}
