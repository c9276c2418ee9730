"""Tables, lists, audio and weights on disk, and writes that lose nothing."""
