"""The kinds of MODEL, as messages call them, in the order in which they are asked.

Each names a module that imports quickly and without torch, and has two functions:
`recognises(request) -> bool` and `load(request) -> Encoder`. A kind that can also be exported and
trained further has `read_model(request) -> Model`. `OPTIONS` lists the keys that may follow its
name, as in `NAME:layer=3`. `Request` is in `inference/loading.py`.
"""

KINDS = {
    "a run's output folder or an exported folder": "samevoice.inference.kinds.own_folder",
    "a SpeechBrain folder": "samevoice.inference.kinds.speechbrain_folder",
    "a transformers folder": "samevoice.inference.kinds.transformers_folder",
    "an ONNX file in an exported folder": "samevoice.inference.kinds.exported_graph",
    "any other ONNX file": "samevoice.inference.kinds.onnx_graph",
    "file.py:function or module:function": "samevoice.inference.kinds.function",
}
