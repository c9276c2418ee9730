# The mHuBERT-147 verifier of Buitrago and Hernando (arXiv 2607.01161): everything is fine-tuned,
# one whole clip at a time, for one epoch. The pretrained weights have a licence of their own.
#
#   python train_speaker_embeddings.py hparams/mhubert147.yaml --data_folder COMMON_VOICE

seed: 1986
output_folder: null  # results/<this file's name>/<seed>

# Data
corpus: commonvoice  # or voxceleb, tidyvoice, kaldi, folders, csv
data_folder: null  # without it, a demo on synthetic speech runs

# Training. The batch size is part of the method, since it sets the number of updates.
number_of_epochs: 1
batch_size: 1
sentence_len: null  # whole clips, up to max_clip_seconds
lr: 1.0e-5
max_grad_norm: 1.0
precision: auto
ckpt_interval_minutes: 15

# Network: any HuBERT, wav2vec 2.0 or WavLM checkpoint, by hub name or folder.
pretrained_model: utter-project/mHuBERT-147

compute_features: !new:samevoice.models.hubert.HubertFeatures
    source: !ref <pretrained_model>
    embedding_layers: !ref <embedding_layers>

embedding_model: !new:samevoice.models.hubert.TimeMean

classifier: !name:samevoice.models.heads.LinearHead

opt_class: !name:torch.optim.AdamW
    lr: !ref <lr>
    weight_decay: 0.0
    fused: true

# Embedding
embedding_layers: 4  # the last layers, averaged
trim_db: null  # cut edges this far below the peak
embedding_speeds: [1.0]  # embeddings at these speeds are averaged
max_clip_seconds: 30  # longer clips are embedded in pieces

# What the demo changes, unless you give the key yourself.
demo_settings:
    synthetic_corpus: {speakers: 8, bilinguals: 0, clips: 6}
