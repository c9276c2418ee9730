"""SpeechBrain's run options and recipe keys that samevoice has no use for, each with its cure.

This file imports nothing, so that the command line can be read at no cost.
"""

_TORCHRUN = "Start the command with torchrun for several GPUs; nothing else needs setting."
_COMPILE = "Use --compile, which compiles the embedding model for one shape of batch."
_NOT_FINITE = "A loss that is not finite stops the run, and its last good checkpoint is kept."
_PROFILER = "Profile a --debug run with a tool such as py-spy; the log gives crops a second."
_COLOURS = "The bar has no colours; --noprogressbar hides it."
_ANNOTATION = "Give your own manifest as --corpus csv --data_folder FILE."
_LOADER = "Set batch_size, sentence_len and num_workers; order and crops are always random."

EQUIVALENTS = {
    "test_only": "Use --stage embed, which scores the trained model.",
    "data_parallel_backend": _TORCHRUN,
    "data_parallel_count": _TORCHRUN,
    "distributed_backend": _TORCHRUN,
    "distributed_launch": _TORCHRUN,
    "find_unused_parameters": _TORCHRUN,
    "local_rank": _TORCHRUN,
    "jit": _COMPILE,
    "jit_module_keys": _COMPILE,
    "compile_module_keys": _COMPILE,
    "compile_mode": _COMPILE,
    "compile_using_fullgraph": _COMPILE,
    "compile_using_dynamic_shape_tracing": _COMPILE,
    "eval_precision": "Use --precision, which training and embedding share.",
    "auto_mix_prec": "Use --precision fp16.",
    "bfloat16_mix_prec": "Use --precision bf16.",
    "skip_nonfinite_grads": _NOT_FINITE,
    "nonfinite_patience": _NOT_FINITE,
    "ckpt_interval_steps": "Use --ckpt_interval_minutes.",
    "optimizer_step_limit": "Use --number_of_epochs, which the schedule is fitted to, or --debug.",
    "tqdm_colored_bar": _COLOURS,
    "tqdm_barcolor": _COLOURS,
    "remove_vector_weight_decay": "Name an opt_class that regroups the parameters it is given.",
    "profile_training": _PROFILER,
    "profile_warmup": _PROFILER,
    "profile_steps": _PROFILER,
    "log_config": "Messages go to log.txt, and train_logger takes SpeechBrain's loggers.",
    "skip_prep": "Prepared data is reused by itself; --stage train skips even the check.",
    "train_annotation": _ANNOTATION,
    "valid_annotation": _ANNOTATION,
    "split_ratio": "Use valid_share, a share of the speakers.",
    "dataloader_options": _LOADER,
    "shuffle": _LOADER,
    "random_chunk": _LOADER,
    "prepare_noise_data": "Give --musan_folder, which <noise_annotation> stands for.",
    "prepare_rir_data": "Give --rir_folder, which <rir_annotation> stands for.",
    "modules": "Leave it out: each block is found under its own key.",
    "epoch_counter": "Use number_of_epochs.",
    "checkpointer": "Leave it out: a run saves all that it needs to continue.",
    "error_stats": "Leave it out: validation measures the EER of held-out speakers.",
}

# These take no value in SpeechBrain.
BARE_FLAGS = {"debug", "debug_persistently", "noprogressbar", "compile", *EQUIVALENTS}
