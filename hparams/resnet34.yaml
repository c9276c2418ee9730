# The paper's ResNet34 baseline, on SpeechBrain's class, which adds squeeze-and-excitation.
extends: ecapa_c512.yaml

lin_neurons: 256

# Two-dimensional convolutions need neighbouring bands, so there is no DCT.
compute_features: !new:samevoice.models.features.MelFeatures
    n_mels: !ref <n_mels>

embedding_model: !new:speechbrain.lobes.models.ResNet.ResNet
    input_size: !ref <n_mels>
    channels: [!ref <channels> // 4, !ref <channels> // 4, !ref <channels> // 2, !ref <channels> // 2]
    block_sizes: [3, 4, 6, 3]
    strides: [1, 2, 2, 2]
    lin_neurons: !ref <lin_neurons>
