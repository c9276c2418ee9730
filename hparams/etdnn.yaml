# The paper's extended TDNN (x-vector) baseline, on SpeechBrain's class, which pools without attention.
extends: ecapa_c512.yaml

mfa_channels: 1500  # the layer before pooling
lin_neurons: 256

embedding_model: !new:speechbrain.lobes.models.Xvector.Xvector
    in_channels: !ref <n_mels>
    activation: !name:torch.nn.ReLU
    tdnn_blocks: 10
    tdnn_channels: [
        !ref <channels>, !ref <channels>, !ref <channels>, !ref <channels>, !ref <channels>,
        !ref <channels>, !ref <channels>, !ref <channels>, !ref <channels>, !ref <mfa_channels>]
    tdnn_kernel_sizes: [5, 1, 3, 1, 3, 1, 3, 1, 1, 1]
    tdnn_dilations: [1, 1, 2, 1, 3, 1, 4, 1, 1, 1]
    lin_neurons: !ref <lin_neurons>
